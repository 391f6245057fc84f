"""The runner's hold on its watchdog process."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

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
    def __init__(self, scratch: str, env: dict[str, str], *, uses_steps: bool) -> None:
        """`env` must lead to the runner's broker."""
        places = [*filter(os.path.isabs, sys.path), str(Path(__file__).parents[3])]
        self._env = env | {"TORC_WATCHDOG_PATH": os.pathsep.join(places)}
        self._words = [
            sys.executable,
            "-I",
            "-c",
            _START,
            scratch,
            *[STEPS_FLAG] * uses_steps,
        ]
        self._complaints = os.path.join(scratch, "watchdog.log")
        self._changing = threading.Lock()
        self._dismissed = False
        self._process = self._start()

    def poke(self) -> None:
        """Make it read the deadline again."""
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.write(b"\0")

    def keep_alive(self) -> None:
        with self._changing:
            if not self._dismissed and self._process.poll() is not None:
                log.warning("The watchdog process has died; starting another")
                self._let_go()
                with suppress(OSError):  # The next call tries again.
                    self._process = self._start(REPLACEMENT_FLAG)

    def dismiss(self) -> None:
        """The runner has left nothing to clear up."""
        with self._changing:
            self._dismissed = True
            self._process.kill()
            self._process.wait()
            self._let_go()

    def hand_over(self) -> None:
        """Have it clear up as if the runner had died."""
        with self._changing:
            self._dismissed = True
            self._let_go()
        threading.Thread(target=self._process.wait, daemon=True).start()

    def _let_go(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def _start(self, *flags: str) -> subprocess.Popen[bytes]:
        with open(self._complaints, "ab") as complaints:
            return subprocess.Popen(
                [*self._words, *flags],
                env=self._env,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=complaints,
                stderr=complaints,
                start_new_session=True,
                creationflags=_DETACHED,
            )
