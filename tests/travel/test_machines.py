"""Real runners on a machine with another network and another disk, and what can go wrong there."""

import random
import signal
from contextlib import suppress

import pytest

from tests.support import wait_until
from tests.travel import machines as lab
from tests.travel.conftest import World, tree

pytestmark = pytest.mark.slow

CONTENT = random.Random(1).randbytes(24_000_000)
JOB = {"command": "echo >> runs; cat in in > out; echo said", "reads": ["in"], "writes": ["out"]}


@pytest.fixture
def machines():
    if not lab.are_possible():
        pytest.skip("needs root, unshare, nsenter and iproute2")
    with lab.Machines() as made:
        yield made


@pytest.fixture
def redis_url(machines):
    return machines.url


class Pair(World):
    """Its runner is a daemon on the far machine, with default settings."""

    def __init__(self, store, folder, machines):
        super().__init__(store, folder)
        self.machines = machines
        self.write("in", CONTENT)
        machines.far(f"mount -t tmpfs none {self.home}")

    def start_daemon(self):
        env = {"TORC_API_URL": self.machines.far_url, "TORC_HOME": str(self.folder / "far_state")}
        words = ["run", "--persistent", "--label", "far", "--namespace", self.store.namespace]
        return self.machines.far.start(self.far, *words, **env)

    def start_wait(self, workflow):
        words = ["wait", workflow, "--url", self.machines.url, "--namespace", self.store.namespace]
        return self.machines.site.start("/", *words)

    def arrived(self, files):
        """How many bytes of the inputs or the outputs have come, but are not yet in place."""
        folder = self.far if files == "inputs" else self.home
        with suppress(OSError):
            return sum(path.stat().st_size for path in folder.glob("**/.torc-files/incoming/*/*"))
        return 0

    def check(self, workflow, follower, runs=1):
        assert follower.wait(60) == 0
        assert self.statuses(workflow) == ["completed"]
        assert tree(self.home) == {"in": (0o644, CONTENT), "out": (0o644, CONTENT * 2)}
        assert [log.read_text() for log in self.home.glob("torc_output/job_stdio/*")] == ["said\n"]
        [counter] = self.machines.far.path(self.far).glob("torc_output/work/*/runs")
        assert len(counter.read_text()) == runs
        wait_until(lambda: self.arrived("inputs") + self.arrived("outputs") == 0)


@pytest.fixture
def pair(store, tmp_path, machines):
    return Pair(store, tmp_path, machines)


def test_files_cross_a_cable_and_the_broker_stores_nothing_of_them(pair, machines):
    pair.start_daemon()
    workflow = pair.create(JOB)
    pair.check(workflow, pair.start_wait(workflow))
    assert not list(machines.far.path(pair.home).iterdir())
    assert sum(path.stat().st_size for path in machines.folder.glob("**/*.aof")) < 100_000


@pytest.mark.parametrize("files", ["inputs", "outputs"])
@pytest.mark.parametrize("fault", ["link", "runner", "follower"])
def test_a_fault_in_the_middle_of_a_file_spoils_nothing(pair, machines, files, fault):
    machines.throttle("200mbit")
    workflow = pair.create(JOB)
    daemon, follower = pair.start_daemon(), pair.start_wait(workflow)
    wait_until(lambda: pair.arrived(files) > 2_000_000)
    if fault == "link":
        machines.far("ip link set cable down")
        pair.store.broker.call("CLIENT", "KILL", "LADDR", f"{lab.SITE_ADDRESS}:6379")
    else:
        (victim := daemon if fault == "runner" else follower).send_signal(signal.SIGKILL)
        victim.wait()
    assert not (pair.home / "out").exists()
    if fault == "link":
        machines.far("ip link set cable up")
    elif fault == "runner":
        pair.start_daemon()
    else:
        pair.await_reason(workflow, "files_unserved")
        follower = pair.start_wait(workflow)
    pair.check(workflow, follower)


@pytest.mark.parametrize("files", ["inputs", "outputs"])
def test_a_full_disk_is_named_and_the_transfer_goes_on_once_there_is_room(pair, machines, files):
    machine, disk = (machines.far, pair.far)
    if files == "outputs":  # As a mount inside the folder, it also makes the last step a copy.
        machine, disk = machines.site, pair.home / ".torc-files"
    machine(f"mkdir -p {disk}; mount -t tmpfs -o size=8m none {disk}")
    workflow = pair.create(JOB)
    _, follower = pair.start_daemon(), pair.start_wait(workflow)
    reason = pair.await_reason(workflow, "files_blocked")
    assert (files in reason.text, "No room" in reason.text, reason.is_stuck) == (True,) * 3
    machine(f"mount -o remount,size=200m {disk}")
    pair.check(workflow, follower)


def test_an_absolute_path_into_the_folder_is_refused_with_the_path_to_write(pair):
    pair.start_daemon()
    workflow = pair.create({"command": "true", "reads": [f"{pair.home}/in"]})
    assert pair.wait(workflow) == ["failed"]
    assert "declare it as 'in'" in pair.results(workflow)[0].measures.tail
