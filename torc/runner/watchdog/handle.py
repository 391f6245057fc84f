"""Starts, restarts and ends the runner's watchdog process."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from torc.runner.broker import journal
from torc.runner.processes.interface import HostFault
from torc.runner.temp_folder import TempFolder
from torc.runner.watchdog import process_table
from torc.runner.watchdog.process import REPLACEMENT_FLAG, STEPS_FLAG

log = logging.getLogger(__name__)

# -I keeps the jobs' folder and variables from changing what it imports. The path to this copy of
# torc and its libraries is passed instead.
_START = (
    "import os, sys; sys.path[:] = os.environ['TORC_WATCHDOG_PATH'].split(os.pathsep);"
    "from torc.runner.watchdog.process import main; main(*sys.argv[1:])"
)
if sys.platform == "win32":
    _DETACHED = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
else:
    _DETACHED = 0


class Watchdog:
    """The runner's handle on its watchdog."""

    def __init__(self, temp_folder: TempFolder, env: dict[str, str], *, uses_steps: bool) -> None:
        """`env` must lead to the runner's broker."""
        import_path = [*filter(os.path.isabs, sys.path), str(Path(__file__).parents[3])]
        self._env = env | {"TORC_WATCHDOG_PATH": os.pathsep.join(import_path)}
        self._temp_folder = temp_folder
        self._shared: list[int] = []
        paths = [temp_folder.path, self._share(process_table.FILE), self._share(journal.FILE)]
        self._words = [sys.executable, "-I", "-c", _START, *paths, *[STEPS_FLAG] * uses_steps]
        self._changing = threading.Lock()
        self._dismissed = False
        self._process = self._start()

    def wake(self) -> None:
        """Make the watchdog read the deadline again."""
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.write(b"\0")

    def keep_alive(self) -> None:
        """Bring back the watchdog if it has died, and the temporary folder if it was removed."""
        with self._changing:
            if not self._dismissed:
                with suppress(HostFault):
                    self._temp_folder.ensure()
            if not self._dismissed and self._process.poll() is not None:
                log.warning("The watchdog process has died; starting another")
                self._close_pipe()
                with suppress(OSError, HostFault):  # The next call tries again.
                    self._process = self._start(REPLACEMENT_FLAG)

    def dismiss(self) -> None:
        """End the watchdog, since the runner has left nothing to clear up."""
        with self._changing:
            self._dismissed = True
            self._process.kill()
            self._process.wait()
            self._close_pipe()
            self._close_shared()

    def hand_over(self) -> None:
        """Have it clear up as if the runner had died."""
        with self._changing:
            self._dismissed = True
            self._close_pipe()
            self._close_shared()
        threading.Thread(target=self._process.wait, daemon=True).start()

    def _share(self, name: str) -> str:
        """A path by which the watchdog can open a file, even after a cleaner has removed it."""
        path = os.path.join(self._temp_folder.path, name)
        if sys.platform == "win32":
            return path  # Nobody can remove it while the runner has it open.
        self._shared.append(os.open(path, os.O_RDONLY | os.O_CREAT, 0o600))
        return f"/dev/fd/{self._shared[-1]}"

    def _close_shared(self) -> None:
        while self._shared:
            os.close(self._shared.pop())

    def _close_pipe(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def _start(self, *flags: str) -> subprocess.Popen[bytes]:
        with open(os.path.join(self._temp_folder.ensure(), "watchdog.log"), "ab") as complaints:
            return subprocess.Popen(
                [*self._words, *flags],
                env=self._env,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=complaints,
                stderr=complaints,
                pass_fds=self._shared,
                start_new_session=True,
                creationflags=_DETACHED,
            )
