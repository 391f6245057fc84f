"""LSF, through `bsub`, `bjobs` and `bkill`. Their exit codes mislead, so their words decide."""

import math
import os
import re
from collections.abc import Collection, Mapping

from torc.autoscale.planning.tags import all_of
from torc.model.workflow import WorkflowSettings
from torc.schedulers.backend import Phase, Sighting, Submission
from torc.schedulers.request import Request, Site
from torc.schedulers.shell import NoAnswer, Reply, SchedulerError, call

_STATES: dict[Phase, str] = {
    "pending": "PEND PROV WAIT PSUSP",
    "active": "RUN USUSP SSUSP",
    "complete": "DONE PDONE",
    "failed": "EXIT PERR",
}
_PHASES = {state: phase for phase, states in _STATES.items() for state in states.split()}
_FIELDS = "jobid stat job_name exit_reason pend_reason delimiter='^'"
_ROW = re.compile(r"^(\d+)\^(\w+)\^([^^\n]*)\^([^^\n]*)\^(.*)$", re.MULTILINE)
_NONE_FOUND = re.compile(r"is not found|No (\w+ )?job found")
_TOO_LATE = re.compile(r"is being terminated|already finished|No matching job|in progress")
_MIB_PER_UNIT = {"KB": 1 / 1024, "MB": 1, "GB": 1024}
_FOREIGN = re.compile(
    r"BSUB_QUIET.*|LSB_BJOBS_FORMAT|LSB_(JOBID|JOBINDEX|JOBNAME|QUEUE|HOSTS|MCPU_HOSTS|DJOB_.*)"
    r"|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|SLURM_JOB_ID"
)
# Without a number of tries, LSF's commands wait for ever for an absent master.
_TRIES = {"LSB_NTRIES": "3"}


class Lsf:
    # bjobs has been known to list nothing while jobs were running.
    misses_to_forget = 3

    def __init__(self, site: Site) -> None:
        self._site = site
        self._settings = site.runner.lsf

    def prepare(
        self, workflow_id: int | str, workflow: WorkflowSettings, request: Request, name: str
    ) -> tuple[list[str], str]:
        hours, minutes = divmod(math.ceil(request.walltime_seconds / 60), 60)
        log = os.path.join(self._site.output_dir, f"lsf_output_wf{workflow_id}_{name}.o")
        options = {
            "-J": name,
            "-n": str(request.cpus),
            "-W": f"{hours}:{minutes:02}",
            "-M": self._memory(request, self._settings.memory_per == "slot"),
            "-R": self._requirement(request),
            "-gpu": f"num={request.gpus}" if request.gpus else "",
            "-q": request.queue,
            "-P": request.account,
            "-o": log,
        }
        words = [word for flag, value in options.items() if value for word in (flag, value)]
        # -rn: a rerun would bring back an allocation whose end was taken as proof.
        return [self._settings.bsub_cmd, *words, "-rn", *self._settings.bsub_extra], log

    def submit(self, submission: Submission, environment: Mapping[str, str]) -> str:
        reply = self._call(submission.command, environment, submission.script)
        if accepted := re.search(r"Job <([1-9]\d*)> is submitted", reply.out):
            return accepted[1]
        is_refusal = "Job not submitted" in reply.err + reply.out
        raise (SchedulerError if is_refusal else NoAnswer)(reply.complaint)

    def query(self, users: Collection[str]) -> list[Sighting]:
        whose = next(iter(users)) if len(users) == 1 else "all"
        question = [self._settings.bjobs_cmd, "-a", "-u", whose, "-noheader", "-o", _FIELDS]
        reply = self._call(question)
        rows = _ROW.findall(reply.out)
        if not rows and not _NONE_FOUND.search(reply.err + reply.out):
            raise NoAnswer(reply.complaint)
        return [_sighting(*row) for row in rows]

    def cancel(self, ids: Collection[str]) -> None:
        # To bkill, the id 0 means every job of the user.
        if real := [id for id in ids if id.strip("0")]:
            reply = self._call([self._settings.bkill_cmd, *real])
            if not _TOO_LATE.search(reply.out + reply.err):
                reply.checked()

    def _requirement(self, request: Request) -> str:
        suffix = self._settings.reservation_suffix
        memory = self._memory(request, self._settings.memory_per == "slot" and not suffix)
        select = f"select[{all_of(request.predicates, ' && ')}] " if request.predicates else ""
        return f"{select}rusage[mem={memory}{suffix}] span[hosts=1]"

    def _memory(self, request: Request, per_slot: bool) -> str:
        mib = (request.reserved_mib or 1) / ((request.cpus or 1) if per_slot else 1)
        unit = self._settings.bare_memory_unit
        return str(math.ceil(mib / _MIB_PER_UNIT[unit])) if unit else f"{math.ceil(mib)}MB"

    def _call(
        self, command: list[str], environment: Mapping[str, str] = os.environ, stdin: str = ""
    ) -> Reply:
        own = {name: value for name, value in environment.items() if not _FOREIGN.fullmatch(name)}
        folder = self._site.workdir if stdin else None
        timeout = self._site.runner.command_timeout
        return call(command, _TRIES | own, timeout, stdin=stdin, cwd=folder)


def _sighting(id: str, state: str, name: str, exit_reason: str, pend_reason: str) -> Sighting:
    phase = _PHASES.get(state, "unknown")
    reason = (pend_reason if phase == "pending" else exit_reason).strip("- ;")
    if reason.startswith(("TERM_OWNER", "TERM_ADMIN", "TERM_PREEMPT")):
        phase = "canceled"
    elif reason.startswith("TERM_RUNLIMIT"):
        phase = "complete"
    return Sighting(id, name, phase, state if phase == "unknown" else reason)
