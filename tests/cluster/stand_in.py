"""Stand-ins for the commands of Slurm and LSF. Each is this file under the command's name.

They really run the scripts that they are given. Their state is in the folder $STAND_IN, where
`behaviour.json` can make them misbehave and `calls.jsonl` records what they were asked.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

LSF_STATES = {
    "PENDING": "PEND",
    "RUNNING": "RUN",
    "COMPLETED": "DONE",
    "FAILED": "EXIT",
    "CANCELLED": "EXIT",
    "OUT_OF_MEMORY": "EXIT",
    "UNKNOWN": "UNKWN",
}
LSF_REASONS = {
    "CANCELLED": "TERM_OWNER: job killed by owner",
    "OUT_OF_MEMORY": "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit",
}
LIVE = ("PENDING", "RUNNING")


@contextmanager
def queue(folder):
    """The jobs by id, locked, and saved afterwards."""
    with open(folder / "queue.json", "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        jobs = json.loads(file.read() or "{}")
        yield jobs
        file.truncate(0)
        json.dump(jobs, file)


def option(words, flag):
    if flag in words:
        return words[words.index(flag) + 1]
    return next((word.partition("=")[2] for word in words if word.startswith(flag + "=")), None)


def submit(folder, program, words, behaviour):
    script = sys.stdin.read()
    if (cpus := option(words, "--cpus-per-task")) and int(cpus) > behaviour.get("most_cpus", 1e9):
        print("allocation failure: QOSMaxCpuPerJobLimit", file=sys.stderr)
        return 1
    if "--test-only" in words:
        return 0
    with queue(folder) as jobs:
        refusal = behaviour.get("refuse")
        if sum(job["state"] in LIVE for job in jobs.values()) >= behaviour.get("limit", 1e9):
            refusal = "sbatch: error: QOSMaxSubmitJobPerUserLimit"
        if hours := behaviour.get("most_hours"):
            too_long = int(option(words, "-W").replace(":", "")) > hours * 100
            refusal = (
                too_long and "RUNLIMIT: Cannot exceed queue's hard limit(s). Job not submitted."
            )
        if not refusal:
            id = str(101 + len(jobs))
            name = option(words, "-J") or option(words, "--job-name")
            jobs[id] = {"name": name, "state": "PENDING", "words": words, "script": script}
    if refusal:
        print(refusal, file=sys.stderr)
        return 255 if program == "bsub" else 1
    if not behaviour.get("hold"):
        start(folder, id, program, words, script)
    time.sleep(behaviour.get("submit_delay", 0))
    if lie := behaviour.get("queue_but_say"):
        print(lie, file=sys.stderr)
        return 0 if program == "bsub" else 1
    if program == "bsub":
        print("This job will be billed to someone")
        print(f"Job <{id}> is submitted to queue <{option(words, '-q') or 'normal'}>.")
    else:
        print(id)
    return 0


def start(folder, id, program, words, script):
    if os.fork():
        return
    os.setsid()
    if program == "bsub":
        log, slots = option(words, "-o"), option(words, "-n")
        variables = {
            "LSB_JOBID": id,
            "LSB_QUEUE": option(words, "-q") or "normal",
            "LSB_MCPU_HOSTS": f"hostA {slots}",
            "LSB_DJOB_NUMPROC": slots,
        }
    else:
        log = option(words, "--output").replace("%j", id)
        variables = {
            "SLURM_JOB_ID": id,
            "SLURM_CPUS_ON_NODE": option(words, "--cpus-per-task") or "8",
            "SLURM_MEM_PER_NODE": (option(words, "--mem") or "0").removesuffix("M").lstrip("0")
            or "32768",
            "SLURM_JOB_END_TIME": str(int(time.time()) + 86_400),
        }
    with open(log, "w") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    with queue(folder) as jobs:
        job = subprocess.Popen(["bash", "-c", script], env=os.environ | variables)
        jobs[id] |= {"state": "RUNNING", "pid": job.pid}
    ending = "FAILED" if job.wait() else "COMPLETED"
    with queue(folder) as jobs:
        jobs[id]["state"] = "CANCELLED" if jobs[id].get("killed") else ending
    os._exit(0)


def listing(folder, program, words, behaviour):
    if answer := behaviour.get("answer"):
        time.sleep(answer.get("delay", 0))
        print(answer.get("out", ""), end="")
        print(answer.get("err", ""), end="", file=sys.stderr)
        return answer.get("code", 0)
    with queue(folder) as jobs:
        rows = list(jobs.items())
    for id, job in rows:
        state, is_pending = job["state"], job["state"] == "PENDING"
        if program == "squeue":
            print(f"{id}|{state}|{'Priority' if is_pending else 'None'}||{job['name']}")
        else:
            ended = LSF_REASONS.get(state, "-")
            waits = "New job is waiting for scheduling;" if is_pending else "-"
            print(f"{id}^{LSF_STATES[state]}^{job['name']}^{ended}^{waits}")
    if program == "bjobs" and not rows:
        print("No job found", file=sys.stderr)
    return 0


def cancel(folder, program, words, behaviour):
    code = 0
    with queue(folder) as jobs:
        for id in words:
            job = jobs[id]
            if job["state"] not in LIVE:
                if program == "bkill":
                    print(f"Job <{id}>: Job has already finished", file=sys.stderr)
                    code = 255
                continue
            job["killed"] = True
            if job["state"] == "PENDING":
                job["state"] = "CANCELLED"
            else:
                with suppress(ProcessLookupError):
                    os.kill(job["pid"], signal.SIGINT if program == "bkill" else signal.SIGTERM)
            if program == "bkill":
                print(f"Job <{id}> is being terminated")
    return code


def sinfo(folder, program, words, behaviour):
    for number in range(500):
        print(f"n{number}|batch*|up|8|32768|infinite|NO|1-infinite|(null)")
    print("g1|gpu|up|8|32768|1:00:00|NO|1-infinite|gpu:2")
    return 0


def scontrol(folder, program, words, behaviour):
    return 0


COMMANDS = {
    "sbatch": submit,
    "bsub": submit,
    "squeue": listing,
    "bjobs": listing,
    "scancel": cancel,
    "bkill": cancel,
    "sinfo": sinfo,
    "scontrol": scontrol,
}

if __name__ == "__main__":
    home, called, arguments = Path(os.environ["STAND_IN"]), Path(sys.argv[0]).name, sys.argv[1:]
    with open(home / "calls.jsonl", "a") as calls:
        seen = {
            k: v for k, v in os.environ.items() if k.startswith(("SLURM", "LSB", "BSUB", "TORC"))
        }
        kind = f"{called} --test-only" if "--test-only" in arguments else called
        calls.write(json.dumps({"program": kind, "at": time.time(), "env": seen}) + "\n")
    wished = json.loads((home / "behaviour.json").read_text())
    sys.exit(COMMANDS[called](home, called, arguments, wished))
