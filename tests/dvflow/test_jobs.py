"""Tasks are jobs: they wait, fail, retry and stop as jobs do, here, on daemons and on clusters."""

import os
import shutil
import signal
import subprocess
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cluster.helpers import finished, until
from tests.cluster.stand_in import option
from tests.runner.jobs import are_gone
from tests.support import ROOT, wait_until
from torc.plugins.dvflow import environment

TAGGED = """
package:
  name: p
  tasks:
    - name: flaky
      tags: [torc.Retries: {retries: 1}]
      run: |
        test -e tried || { touch tried; echo BAD=1 >> $DFM_ENV; echo first; exit 1; }
        echo second
    - name: flaky_python
      tags: [torc.Retries: {retries: 1}]
      shell: pytask
      run: |
        assert os.environ["TORC_ATTEMPT_ID"] == "2"
    - root: slow
      needs: [flaky, flaky_python]
      tags: [torc.Timeout: {timeout: 0.5s}]
      run: echo "began$BAD"; sleep 60
"""
VARIABLES = """
package:
  name: p
  tasks:
    - {name: set, uses: std.SetEnv, with: {setenv: {SET: dfm}}}
    - {name: shell, needs: [set], run: echo $BOTH $ONLY $SET $TORC_JOB_NAME > out}
    - root: python
      needs: [set, shell]
      tags: [torc.Labels: {labels: [tool]}]
      shell: pytask
      run: |
        await ctxt.exec(["sh", "-c", "echo $BOTH $ONLY $SET $TORC_JOB_NAME"], logfile="out")
"""
SIZED = """
package:
  name: p
  tasks:
    - {name: plain, run: echo $DFM_CORES > out}
    - {root: big, needs: [plain], run: echo $DFM_CORES > out, tags: [%s]}
"""

texts = st.text("ab:$' \n\\", max_size=4)
environments = st.dictionaries(st.sampled_from(["A", "B", "C"]), texts)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(environments, environments, environments)
def test_bash_and_python_make_the_same_changes_to_an_environment(before, after, other):
    after |= {"C": f"first:{before['C']}"} if "C" in before else {}
    made = environment.changes(before, after, ())
    assert environment.applied(made, before) == after
    script = "\n".join([*environment.as_script(made, None)[0], "/usr/bin/env -0"])
    printed = subprocess.check_output(["/bin/bash", "-c", script], env=other, text=True)
    pairs = (pair.split("=", 1) for pair in printed.split("\0")[:-1])
    assert {k: value for k, value in pairs if k in "ABC"} == environment.applied(made, other)


def test_retries_and_timeouts(dfm, client):
    dfm.flow(TAGGED)
    done = dfm.run("slow", code=152)
    assert "stopped at its timeout" in " ".join(done.stdout.split())
    assert (dfm.read("p.flaky/p.flaky.log"), dfm.read("p.slow/p.slow.log")) == (
        "second\n",
        "began\n",
    )
    statuses = {job.name: job.status for job in client.jobs(1)}
    assert statuses == {
        "p.flaky": "completed",
        "p.flaky_python": "completed",
        "p.slow": "terminated",
    }


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_cancels_the_jobs_that_why_names(dfm, torc, client, number):
    torc("limits", "set", "vcs", 1)
    dfm.flow("""
        package:
          name: p
          tasks:
            - root: all
              strategy: {matrix: {seed: [1, 2, 3]}}
              tags: [torc.Limits: {limits: {vcs: 1}}]
              body: [{name: sim, run: "echo $$ > new; mv new $DFM_SRCDIR/pid; sleep 99"}]
    """)
    process = dfm.start(*dfm.words("all"), start_new_session=True)
    wait_until((dfm.cwd / "pid").exists)
    waiting = wait_until(lambda: [job for job in client.jobs(1) if job.status == "ready"])[0]
    said = torc("why", waiting.name).stdout
    assert "p.all.sim_" in said and "vcs" in said
    os.killpg(process.pid, number)
    finished(process, 128 + number)
    assert are_gone([int((dfm.cwd / "pid").read_text())])
    assert [job.status for job in client.jobs(1)] == ["canceled"] * 3
    assert not list(client.runners())


@pytest.mark.slow
def test_a_job_that_is_canceled_fails_its_task(dfm, client):
    dfm.flow(f"package: {{name: p, tasks: [{{root: t, run: 'touch began; {until('go')}'}}]}}")
    process = dfm.start(*dfm.words("t"))
    wait_until((dfm.cwd / "rundir/p.t/began").exists)
    client.cancel(1)
    assert "its job was canceled" in process.communicate(timeout=60)[0] and process.returncode


@pytest.mark.slow
def test_a_daemon_keeps_its_variables_and_gains_those_of_dfm(dfm, torc, store):
    dfm.flow(VARIABLES)
    for flags in ([], ["--label", "tool"]):
        own = {"BOTH": "-".join(["daemon", *flags[1:]]), "SET": "daemon"}
        torc.start("run", "--persistent", *flags, env=own)
    dfm.env = torc.env | {"BOTH": "dfm", "ONLY": "secret", "SET": "dfm"}
    dfm.run("python", runner="daemons")
    assert dfm.read("p.shell/out") == "daemon secret dfm p.shell\n"
    assert dfm.read("p.python/out") == "daemon-tool secret dfm p.python\n"
    assert "secret" not in repr(list(store.jobs.read(1)))
    kept = [path for path in dfm.cwd.glob("rundir/.torc/**/*") if path.is_file()]
    assert not any(b"ONLY=secret" in path.read_bytes() for path in kept)


@pytest.mark.slow
def test_lsf_gets_a_pool_of_each_size(dfm, scheduler):
    dfm.flow(SIZED % "std.ResourceTag: {resource_class: large}")
    dfm.config("""
        type: lsf
        lsf: {project: chipA, resource_select: [linux]}
        resource_classes: {large: {cores: 4, memory: 2G, queue: big, resource_select: [fast]}}
    """)
    dfm.run("big", queue="short")
    asked = [job["words"] for job in scheduler.jobs.values()]
    assert [[option(words, flag) for flag in ("-n", "-q", "-P")] for words in asked] == [
        ["1", "short", "chipA"],
        ["4", "big", "chipA"],
    ]
    assert "select[(linux) && (fast)]" in " ".join(asked[1])
    assert (dfm.read("p.plain/out"), dfm.read("p.big/out")) == ("1\n", "4\n")
    wait_until(lambda: not {"RUNNING", "PENDING"} & set(scheduler.states))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tag", "cause"),
    [
        ("std.ResourceTag: {resource_class: huge}", "task p.big: Unknown resource class 'huge'"),
        ("torc.Limits: {limits: {vcs: 1}}", "torc limits set vcs"),
        ("torc.Timeout: {timeout: soon}", "soon"),
    ],
)
def test_a_tag_that_cannot_be_met_stops_the_run_before_any_task(dfm, scheduler, client, tag, cause):
    dfm.flow(SIZED % tag)
    assert cause in dfm.run("big", runner="lsf", code=1).stderr
    assert not (scheduler.jobs or list(client.workflows()) or list(dfm.cwd.glob("rundir/p.*")))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
def test_the_example_on_slurm_with_two_licences(dfm, torc, slurm, client):
    shutil.copytree(ROOT / "examples/hdl", dfm.cwd, dirs_exist_ok=True)
    (tools := dfm.cwd / "tools").mkdir()
    for name in ("iverilog", "vvp"):  # Each notes what Slurm gave it, and when it holds a licence.
        (tools / name).write_text(f"""#!/bin/sh
            echo $SLURM_CPUS_ON_NODE $SLURM_MEM_PER_NODE > size
            echo 1 >> {tools}/{name}.uses; sleep 1; {shutil.which(name)} "$@" || exit
            echo -1 >> {tools}/{name}.uses""")
        (tools / name).chmod(0o755)
    dfm.env |= {"PATH": f"{tools}:{os.environ['PATH']}"}
    torc("limits", "set", "sim-licence", 2)
    dfm.run("regress", runner="slurm")
    assert "PASS: count is 44 after 300 cycles" in dfm.read("counter.regress.sim_4/sim.log")
    assert dfm.read("counter.build/size") == "4 2048\n"
    assert {dfm.read(f"counter.regress.sim_{at}/size") for at in range(6)} == {"2 3072\n"}
    assert max(accumulate(map(int, (tools / "vvp.uses").read_text().split()))) == 2
    assert [job.status for job in client.jobs(1)] == ["completed"] * 8
    wait_until(lambda: not slurm("squeue", "-h"), 15)
