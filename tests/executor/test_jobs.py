"""Each call is a job, with a job's logs, limits and guarantees."""

import concurrent.futures
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.executor.functions import add, hold, variables
from tests.support import TIMEOUT, wait_until
from torc import CallFailed, Executor, InvalidInput, JobStatus
from torc.client.executor.dispatcher import Dispatcher


def log_of(client, future, stream="stdout"):
    return b"".join(client.log(future.job_id, stream)).decode()


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_what_a_call_prints_is_its_log(executor, own_client):
    def speak(number):
        if number % 3:
            print("out", number, end="")
            os.system(f"echo err {number} >&2")

    futures = [executor.submit(speak, number) for number in range(12)]
    concurrent.futures.wait(futures)
    folder = Path(own_client.caller.folder, "torc_output/job_stdio")
    for number, future in enumerate(futures):
        said = log_of(own_client, future), log_of(own_client, future, "stderr")
        assert said == ((f"out {number}", f"err {number}\n") if number % 3 else ("", ""))
        assert len(list(folder.glob(f"*_j{future.job_id}_*"))) == (2 if number % 3 else 0)
    job = own_client.job(futures[0].job_id)
    assert (job.name, job.command) == (f"speak_{job.id}", "python-call speak")


def test_the_log_of_a_running_call_can_be_read(executor, own_client, tmp_path):
    future = executor.submit(lambda: print("begun") or hold(tmp_path))
    wait_until((tmp_path / "held").exists)
    wait_until(lambda: future.running() and log_of(own_client, future) == "begun\n")
    (tmp_path / "go").touch()
    assert future.result() == "held"


def test_a_call_keeps_its_log_if_its_worker_is_slow_to_open_it(client, tmp_path):
    with Executor(1) as executor:
        worker = psutil.Process(executor.submit(os.getpid).result())
        worker.suspend()
        try:
            future = executor.submit(print, "late")
            wait_until(lambda: list(tmp_path.glob(f"torc_output/job_stdio/*_j{future.job_id}_*.o")))
        finally:
            worker.resume()
        future.result()
        assert log_of(client, future) == "late\n"


def test_a_workflow_of_calls_announces_its_end_only_at_shutdown(client):
    def kinds():
        kinds = [event.type for event in client.events(executor.workflow_id)]
        return [kind for kind in kinds[kinds.index("job_ready") :] if kind.startswith("workflow")]

    with Executor(1) as executor:
        for number in range(3):
            executor.submit(add, number).result()
        assert kinds() == [] and client.workflow(executor.workflow_id).is_complete
    assert kinds().count("workflow_completed") == 1


def test_a_call_has_its_jobs_variables_and_folder(executor, own_client):
    list(executor.map(os.chdir, ["/"] * 6))
    for _ in range(3):
        future = executor.submit(
            subprocess.getoutput, "echo $TORC_JOB_ID $TORC_WORKFLOW_ID; pwd -P"
        )
        expected = [str(future.job_id), str(executor.workflow_id), own_client.caller.folder]
        assert future.result().split() == expected
    future = executor.submit(lambda: Path(os.environ["TORC_METRICS_FILE"]).write_text('{"a": 1}'))
    future.result()
    [result] = own_client.results(executor.workflow_id, job_id=future.job_id)
    assert result.metrics == {"a": 1}


@pytest.mark.parametrize(("how", "code"), [("exit", 1), ("kill", 137)])
def test_a_crash_costs_only_its_call(executor, own_client, how, code):
    def crash():
        print("last words")
        os._exit(0) if how == "exit" else os.kill(os.getpid(), signal.SIGKILL)

    before = [executor.submit(add, number) for number in range(30)]
    crashed = executor.submit(crash)
    after = [executor.submit(add, number) for number in range(30)]
    assert [each.result() for each in before + after] == [*range(1, 31)] * 2
    with pytest.raises(CallFailed, match="last words") as failed:
        crashed.result()
    assert failed.value.return_code == code
    assert log_of(own_client, crashed) == "last words\n"


@pytest.mark.parametrize("how", ["timeout", "force", "command"])
def test_a_stopped_call_takes_its_worker_and_children_with_it(executor, own_client, tmp_path, how):
    def stubborn():
        child = subprocess.Popen(["sleep", "100"], start_new_session=True)
        (tmp_path / "pids").write_text(f"{os.getpid()} {child.pid}")
        signal.signal(signal.SIGTERM, lambda *_: (tmp_path / "go").touch())
        return hold(tmp_path)

    view = executor.options(timeout=1) if how == "timeout" else executor
    view.submit(add, 1).result()
    future = view.submit(stubborn)
    wait_until((tmp_path / "held").exists)
    if how == "timeout":
        assert future.exception().cause == "timeout"
    elif how == "force":
        assert not future.cancel() and future.cancel(force=True)
    else:
        own_client.cancel_jobs([future.job_id])
        with pytest.raises(concurrent.futures.CancelledError):
            future.result(TIMEOUT)
    assert all(is_gone(int(pid)) for pid in (tmp_path / "pids").read_text().split())
    assert executor.submit(add, 1).result() == 2


def test_memory_is_enforced_in_a_worker_that_has_been_measured_before(executor):
    small = executor.options(memory="100m")
    small.submit(time.sleep, 0.8).result()
    hog = small.submit(lambda: (b"x" * 200_000_000, time.sleep(TIMEOUT)))
    assert hog.exception().cause == "memory"


def test_options_make_views_that_add_up(executor, own_client):
    own_client.set_limit("licence", 1)
    view = executor.options(cpus=1, memory="1g", limits={"licence": 1}, env={"WORD": "one"})
    future = view.options(retries=2, priority=7).submit(
        lambda: [1 / (int(os.environ["TORC_ATTEMPT_ID"]) // 3), os.environ["WORD"]]
    )
    assert future.result() == [1, "one"]
    job = own_client.job(future.job_id)
    assert (job.priority, job.profile.shape.memory_mib) == (7, 1024)
    assert job.profile.limits == (("licence", 1),)
    assert executor.submit(variables, "WORD", "TORC_MEMORY_MB").result() == [None, None]
    for bad in ({"cpus": 0}, {"memory": "lots"}, {"limits": {"none": 1}}, {"priority": -1}):
        with pytest.raises(InvalidInput):
            executor.options(**bad)


def test_max_workers_leaves_cpus_and_memory_counted(executor, own_client):
    executor.submit(add, 1).result()
    [runner] = [each for each in own_client.runners(executor.workflow_id) if each.is_active]
    capacity = runner.offer.capacity
    assert capacity.max_parallel_jobs == 2 <= capacity.num_cpus
    assert 0 < capacity.memory_mib <= psutil.virtual_memory().total / 2**20


def test_each_failed_call_loses_what_it_detached(executor, tmp_path):
    def detach_and_fail():
        raise ValueError(subprocess.Popen(["sleep", "100"], start_new_session=True).pid)

    executor.submit(add, 1).result()
    for _ in range(3):
        assert is_gone(executor.submit(detach_and_fail).exception().args[0])


def test_a_rerun_makes_failed_calls_again_and_leaves(torc, client, tmp_path):
    with Executor(1) as executor:
        assert executor.submit(Path.read_text, tmp_path / "input").exception()
    (tmp_path / "input").write_text("there")
    assert torc.start("rerun", executor.workflow_id).wait(TIMEOUT / 2) == 0
    with Executor.attach(executor.workflow_id) as again:
        assert again.futures[0].result() == "there"
        assert len({again.submit(os.getpid).result() for _ in range(3)}) == 1


def test_a_daemon_keeps_workflows_and_gpus_apart(torc, client, tmp_path):
    daemon = torc.start("run", "--persistent", "--label", "gpu", "--num-gpus", 2, "-j", 2)

    def where():
        return os.getpid(), os.getppid(), os.environ.get("CUDA_VISIBLE_DEVICES")

    with Executor() as first, Executor() as second:
        one, other = first.options(labels=["gpu"]), second.options(labels="gpu")
        pid, parent, _ = one.submit(where).result()
        assert parent == daemon.pid and one.submit(where).result()[0] == pid
        assert other.submit(where).result()[0] != pid
        with_one, _, device = one.options(gpus=1).submit(where).result()
        with_two, _, devices = one.options(gpus=2).submit(where).result()
        assert (device, sorted(devices.split(","))) == ("0", ["0", "1"])
        assert len({pid, with_one, with_two}) == 3
        assert is_gone(with_one), "it would have kept the memory of its GPU"
    assert [each.offer.pid for each in client.runners(first.workflow_id)] == [daemon.pid]
    daemon.kill()
    wait_until(lambda: is_gone(pid) and is_gone(with_two))


def test_a_new_executor_sees_an_edited_module(torc, client, tmp_path, monkeypatch):
    torc.start("run", "--persistent")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    module, workflow_id = tmp_path / "edited.py", None
    for number in (1, 2):
        module.write_text(f"ANSWER = {number}")
        if number == 1:  # Python's own check of bytecode sees neither size nor second change.
            subprocess.run([sys.executable, "-m", "py_compile", module], check=True)
            second = int(module.stat().st_mtime)
        else:
            os.utime(module, (second + 0.999, second + 0.999))
        executor = Executor.attach(workflow_id) if workflow_id else Executor(runner="daemons")
        with executor:
            assert executor.submit(lambda: __import__("edited").ANSWER).result() == number
        workflow_id = executor.workflow_id


def test_another_version_of_python_is_refused(client, monkeypatch):
    monkeypatch.setattr("torc.client.own_python.python_version", lambda: "cpython 3.2")
    with Executor(1) as executor, pytest.raises(CallFailed, match=r"from cpython 3\.2, but its"):
        executor.submit(add, 1).result()


def test_a_killed_runner_is_replaced_and_its_call_is_made_again(client, occupy, tmp_path):
    with Executor(1) as executor:
        executor.submit(add, 1).result()
        [held] = occupy(executor, 1)
        worker = int(wait_until((tmp_path / "held0").read_text))
        [runner] = client.runners(executor.workflow_id)
        os.kill(runner.offer.pid, signal.SIGKILL)
        wait_until(lambda: (tmp_path / "held0").read_text() not in ("", str(worker)))
        assert is_gone(worker)
        (tmp_path / "go").touch()
        assert held.result() == "held0"
    assert not list(tmp_path.glob("torc_output/job_stdio/.*"))


def test_a_runner_that_cannot_start_fails_the_calls(client):
    with Executor(setup=["echo no such module >&2; false"]) as executor:
        assert "no such module" in str(executor.submit(add, 1).exception())


def test_a_deleted_workflow_breaks_its_executor(client):
    executor = Executor(runner="daemons")
    future = executor.submit(add, 1)
    assert client.job(future.job_id).status is JobStatus.READY
    client.delete(executor.workflow_id)
    with pytest.raises(concurrent.futures.BrokenExecutor, match="deleted"):
        future.result(TIMEOUT)
    with pytest.raises(concurrent.futures.BrokenExecutor):
        executor.submit(add, 1)


SCRIPT = """
import os, sys, time, torc

class Box:
    def __init__(self, content):
        self.content = content

def boxed(content):
    open("started", "w").write(str(os.getpid()))
    while not os.path.exists("go"):
        time.sleep(0.01)
    return Box(content)

executor = torc.Executor(1)
futures = [executor.submit(boxed, number) for number in range(3)]
executor.submit(lambda boxes: sum(box.content for box in boxes), futures)
executor.submit(divmod, 1, 0)
"""


def start_script(tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT + ending)
    return subprocess.Popen([sys.executable, "script.py"], stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("ending", ["executor.detach()", "futures[2].job_id; time.sleep(99)"])
def test_a_script_can_leave_and_attach_later(client, tmp_path, ending):
    with start_script(tmp_path, ending) as script:
        wait_until((tmp_path / "started").exists)
        if "detach" not in ending:
            script.kill()
        assert script.communicate()[1] == ""
    [runner] = client.runners(1)
    (tmp_path / "go").touch()
    wait_until(lambda: is_gone(runner.offer.pid))
    with Executor.attach(1) as executor:
        *boxes, total, bad = executor.futures
        assert [box.result().content for box in boxes] == [0, 1, 2]
        assert isinstance(bad.exception(), ZeroDivisionError)
        assert executor.submit(add, total).result() == 4


def test_calls_that_are_detached_at_once_get_a_runner(client, monkeypatch):
    monkeypatch.setattr(Dispatcher, "_tend_runners", lambda self: None)  # As if too late.
    executor = Executor(1)
    executor.submit(add, 1)
    workflow_id = executor.detach()
    wait_until(lambda: client.workflow(workflow_id).counts[JobStatus.COMPLETED])
    wait_until(lambda: not any(runner.is_active for runner in client.runners(workflow_id)))


def test_a_script_that_just_ends_waits_for_its_calls(client, tmp_path):
    (tmp_path / "go").touch()
    with start_script(tmp_path, "") as script:
        assert script.communicate(timeout=TIMEOUT)[1] == ""
    assert client.workflow(1).counts[JobStatus.COMPLETED] == 4
    assert [runner.status for runner in client.runners(1)] == ["left"]


@pytest.mark.parametrize("ending", ["with executor: time.sleep(99)", "futures[0].result()"])
def test_ctrl_c_stops_the_calls(client, tmp_path, ending):
    with start_script(tmp_path, ending) as script:
        worker = wait_until(
            lambda: (started := tmp_path / "started").exists() and started.read_text()
        )
        script.send_signal(signal.SIGINT)
        assert script.communicate(timeout=TIMEOUT)[1].endswith("KeyboardInterrupt\n")
    assert is_gone(int(worker)) and client.workflow(1).counts[JobStatus.CANCELED] == 5


def test_only_the_workflow_of_an_executor_can_be_attached_to(client):
    with pytest.raises(InvalidInput, match="not made by an Executor"):
        Executor.attach(client.create({"name": "w", "jobs": [{"name": "j", "command": "true"}]}))


def test_calls_and_their_values_survive_an_export(client):
    with Executor(1) as executor:
        executor.submit(add, 0).result()
        last = executor.submit(add, executor.submit(add, 1), 10)
    client.delete_jobs([next(client.jobs(executor.workflow_id)).id])
    document = client.export_workflow(executor.workflow_id, results=True)
    for results in (True, False):
        client.start(imported := client.import_workflow(document, results=results))
        with Executor.attach(imported) as attached:
            assert [each.result() for each in attached.futures] == [2, last.result()]
