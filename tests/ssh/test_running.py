import json
import random
import signal

import psutil
import pytest

from tests.runner.jobs import STUBBORN_TREE, wait_for
from tests.support import TIMEOUT, Torc, wait_until

SSH = ("--runner", "ssh", "-j", 1, "--hosts")


def jobs(*commands):
    return [{"name": f"j{number}", "command": command} for number, command in enumerate(commands)]


def lines(path):
    return path.read_text().split() if path.exists() else []


def statuses(torc):
    return [job["status"] for job in torc.json("jobs", "list", 1)["items"]]


def runners(torc):
    return torc.json("compute-nodes", "list", 1)["items"]


def test_hosts_that_cannot_be_used_are_named_and_the_others_carry_on(torc, lab):
    meet = f"touch $LAB_HOST; {wait_for('a')}; {wait_for('b')}"
    ask = 'torc -f json jobs get "$TORC_JOB_ID" > own.json'
    done = torc("run", torc.spec(jobs(meet, meet, ask)), *SSH, "down,a,bare,b,old")
    assert "3 completed" in done.stdout
    assert {"a", "b"} <= {path.name for path in torc.cwd.iterdir()}
    assert json.loads((torc.cwd / "own.json").read_text())["name"] == "j2"
    assert "Cannot use down: it cannot be reached: ssh: connect to host" in done.stderr
    assert "Cannot use bare: torc was not found there" in done.stderr
    assert "Cannot use old: it has torc 0.0.1, and this machine has" in done.stderr
    lab.await_nothing_left()
    assert not list((lab.folder / "tmp").iterdir())


@pytest.mark.slow
def test_no_port_is_opened_and_the_password_stays_here(torc, lab, tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    torc.env |= {"TORC_API_URL": "", "TORC_HOME": str(home)}
    lab.configure()  # torc is found without torc_cmd.
    torc("server", "start", "--listen", "127.0.0.1")
    try:
        access = json.loads((home / "access.json").read_text())
        # Through TLS, as to an outside broker.
        through_tls = {"TORC_ACCESS_FILE": str(home / "access.json")}
        spec = torc.spec(jobs(f"touch began; {wait_for('go')}"))
        run = torc.start("run", spec, "--hosts", "a", env=through_tls)
        wait_until((torc.cwd / "began").exists)
        for process in [*lab.find("-m"), *lab.find("serve"), *lab.find("ssh")]:
            assert access["password"] not in f"{process.cmdline()} {process.environ()}"
            assert all(each.status != psutil.CONN_LISTEN for each in process.net_connections())
        [private] = (lab.folder / "tmp").glob("torc-link-*")
        assert private.stat().st_mode & 0o777 == 0o700
        for file in lab.home.rglob("*"):
            assert not file.is_file() or access["password"].encode() not in file.read_bytes()
        (torc.cwd / "go").touch()
        assert run.wait(TIMEOUT) == 0
    finally:
        torc("server", "stop")


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["interrupt", "command", "agent", "runner"])
def test_nothing_is_left_running_and_the_next_run_carries_on(torc, lab, victim):
    job = f"[ -e pids ] && exit\n{STUBBORN_TREE}"
    spec = torc.spec(jobs(job), execution_config={"sigterm_lead_seconds": 1})
    run = torc.start("run", spec, *SSH, "a")
    wait_until(lambda: len(lines(torc.cwd / "pids")) == 3)
    if victim in ("interrupt", "command"):
        run.send_signal(signal.SIGINT if victim == "interrupt" else signal.SIGKILL)
    else:
        [process] = lab.find(Torc.program, "serve") if victim == "agent" else lab.find("-m", "run")
        process.kill()
    code = run.wait(TIMEOUT)
    lab.await_nothing_left()
    if victim == "agent":
        assert code == 0  # It connected again.
    else:
        assert victim == "command" or (code, statuses(torc)) == (1, ["ready"])
        assert "1 completed" in torc("run", 1, "--runner", "ssh").stdout


@pytest.mark.slow
def test_a_host_stops_its_jobs_when_the_link_is_cut_and_is_used_again_later(torc, lab):
    spec = torc.spec(jobs("[ -e ~/began ] && exit; touch ~/began; sleep 600"))
    run = torc.start("run", spec, *SSH, "away", "--lease", 8)
    wait_until((lab.home / "began").exists)
    [ssh], command = lab.find("ssh"), psutil.Process(run.pid)
    command.suspend()
    ssh.suspend()
    wait_until(lambda: lab.processes() == [ssh])
    command.resume()
    assert "Lost the link to away" in run.communicate(timeout=TIMEOUT)[1]
    assert (run.returncode, statuses(torc)) == (0, ["completed"])
    lab.await_nothing_left()


@pytest.mark.slow
def test_files_and_logs_travel_to_and_from_a_host_that_does_not_see_the_folder(torc, lab):
    content = random.Random(1).randbytes(5_000_000)
    (torc.cwd / "in.bin").write_bytes(content)
    (torc.cwd / "undeclared").touch()
    copy = "ls; cp ${files.input.in} ${files.output.out}"
    files = [{"name": name, "path": f"{name}.bin"} for name in ("in", "out")]
    torc("run", torc.spec(jobs(copy), files=files), *SSH, "away")
    lab.await_nothing_left()
    assert (torc.cwd / "out.bin").read_bytes() == content
    assert lines(next(torc.cwd.glob("torc_output/job_stdio/*.o"))) == ["in.bin"]
    (torc.cwd / "in.bin").write_text("changed")
    torc("rerun", 1, "--runner", "ssh")
    assert (torc.cwd / "out.bin").read_text() == "changed"
    assert [each["compute_node_type"] for each in runners(torc)] == ["ssh", "ssh"]


@pytest.mark.slow
def test_a_run_without_a_usable_host_fails_and_says_why(torc, lab):
    spec = torc.spec(jobs("true"), setup=["false"])
    assert "no hosts are named" in torc("run", spec, "--runner", "ssh", code=1).stderr
    said = torc("run", spec, *SSH, "a,down", code=1).stderr
    assert "Cannot use a: the setup of workflow 1" in said
    assert "none of its hosts can be used; `torc run 1 --runner ssh` carries on" in said


@pytest.mark.slow
def test_remote_runners_outlive_the_command_and_leave_logs_to_collect(torc, lab):
    began, go = lab.home / "began", lab.home / "go"
    torc.create(jobs(f"pwd >> {began}; echo hello; {wait_for(go)}"))
    assert "down: it cannot be reached" in torc("remote", "add-workers", 1, "away", "down").stderr
    (torc.cwd / "hosts").write_text("old # for later\n")
    started = torc.json("remote", "run", 1, "--workers", "hosts", "--num-cpus", 1)
    assert (started["workers"], list(started["failed"])) == (["away"], ["old"])
    torc("remote", "remove-worker", "old", 1)
    [worker] = torc.json("remote", "status", 1)["items"]
    assert worker["state"] == "running"
    assert wait_until(lambda: lines(began)) == [f"{lab.home}/{worker['folder']}/work"]
    assert "remote stop" in torc("remote", "delete-logs", 1, code=1).stderr
    torc("remote", "run", 1)
    assert len(runners(torc)) == 1

    torc("remote", "stop", 1, "--force")
    lab.await_nothing_left()
    assert statuses(torc) == ["ready"]
    go.touch()
    torc("remote", "run", 1)
    torc("wait", 1)
    wait_until(lambda: torc.json("remote", "status", 1)["items"][0]["state"] == "ended")
    lab.await_nothing_left()
    torc("remote", "collect-logs", 1, "--delete")
    assert lines(next(torc.cwd.glob("remote_logs/away/job_stdio/*_a2.o"))) == ["hello"]
    left = {path.name for path in (lab.home / worker["folder"]).iterdir()}
    assert "work" in left
    assert "job_stdio" not in left
