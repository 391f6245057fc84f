"""The part of a chaos run in which files travel: a daemon that sees a folder, and one that cannot.

They have a namespace of their own on the same broker, so its faults strike them too.
"""

import resource
import threading
from contextlib import contextmanager, suppress

import psutil
from msgspec.structs import replace

from tests.faults.chaos.fleet import Machine
from tests.faults.chaos.user import once_there_is_room
from tests.support import wait_until
from tests.travel.conftest import spec_of
from torc.services.caller import Caller
from torc.services.workflows.creation import create_workflow
from torc.spec import spec_from_data

_BYTES = 6_000_000
_ROUND_TRIP_SECONDS = 0.03
"""Slow enough for a fault to land in the middle of a file."""
_FINISH_SECONDS = 90


class FileTraffic:
    def __init__(self, server, store, folder, cleanup):
        self.turn = threading.Lock()
        self.violations = []
        self.store, self._study, self._secret = store, folder / "study", folder / "secret"
        self._work = folder / "far"
        for each in (self._study, self._work):
            each.mkdir()
        self._secret.write_text("secret")
        hiding = [
            "unshare",
            "-rm",
            "sh",
            "-c",
            'mount -t tmpfs none "$0" && exec "$@"',
            self._study,
        ]
        self.home, self.far = self.machines = [
            cleanup.enter_context(Machine(server, store, place, _ROUND_TRIP_SECONDS, *options))
            for place, *options in ((folder, "home"), (self._work, "far", hiding))
        ]

    @contextmanager
    def transfer(self, dice):
        """Yield the sender and the receiver of a file that is under way, and then judge the end."""
        content = dice.randbytes(_BYTES)
        (self._study / "in").write_bytes(content)
        workflow = self._create(command="cat in in > out", reads=["in"], writes=["out"])
        sender, receiver, inbox = dice.choice(
            [(self.home, self.far, self._work), (self.far, self.home, self._study)]
        )
        wait_until(lambda: _is_arriving(inbox) or self._is_over(workflow), _FINISH_SECONDS)
        yield sender, receiver
        self._judge(workflow, "completed", content * 2)

    @contextmanager
    def disk_full_at_home(self):
        """Simulated by a limit on the size of files."""
        process = psutil.Process(self.home.process.pid)
        _, most = before = process.rlimit(resource.RLIMIT_FSIZE)
        process.rlimit(resource.RLIMIT_FSIZE, (_BYTES, most))
        yield
        process.rlimit(resource.RLIMIT_FSIZE, before)

    def ask_for_the_secret(self):
        (self._study / "link").symlink_to(self._secret)
        workflow = self._create(command="cp link out", reads=["link"], writes=["out"])
        self._judge(workflow, "failed", None)

    def _create(self, **job):
        graph = spec_from_data(spec_of([job])).graph
        graph.settings = replace(graph.settings, submission_dir=str(self._study))
        caller = Caller("chaos", str(self._study))
        return once_there_is_room(lambda graph: create_workflow(self.store, caller, graph), graph)

    def _is_over(self, workflow):
        return self.store.workflows.get(workflow).is_complete

    def _judge(self, workflow, status, content):
        wait_until(lambda: self._is_over(workflow), _FINISH_SECONDS)
        [job], out = self.store.jobs.read(workflow), self._study / "out"
        if job.status != status or (out.read_bytes() if out.exists() else None) != content:
            self.violations.append(f"the files of workflow {workflow}, {job.status}, are wrong")
        for name in ("out", "link"):
            (self._study / name).unlink(missing_ok=True)


def _is_arriving(folder):
    with suppress(OSError):
        return any(path.stat().st_size for path in folder.glob(".torc-files/incoming/*/*"))
    return False
