"""Runs `ssh` to one host, and checks that the torc there is this version."""

import os
import re
import shlex
import signal
import subprocess
import sys
import sysconfig
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

import msgspec

from torc.model.errors import TorcError
from torc.schedulers.ssh.hosts import Host
from torc.schedulers.ssh.messages import GREETING, Request
from torc.settings.cluster import RunnerSettings
from torc.util.text import printable

_OPTIONS = (
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ControlMaster=no",  # It uses a master that exists, and leaves none behind.
    "RemoteCommand=none",
    "ServerAliveInterval=15",  # It ends by itself if torc is killed while the link is cut.
)
_VERSION_LINE = re.compile(rb"torc (\d\S*)\s*$")
_LONGEST_LINE = 2**16
_SSH_FAILED, _NOT_FOUND = 255, 127


class HostError(TorcError):
    """A host cannot be used. The message says why, and does not name the host."""


class Connection:
    """One `ssh` process, with torc's agent at its other end."""

    def __init__(
        self, host: Host, settings: RunnerSettings, on_line: Callable[[str], None] | None = None
    ) -> None:
        """Start connecting. `on_line` gets what the host writes to stderr once it is in."""
        if sys.platform == "win32":
            raise HostError("torc does not start runners through SSH from Windows")
        self._timeout = settings.command_timeout
        self._on_line = on_line
        self._is_greeted = False
        self._abort_reason = ""
        self._errors: deque[str] = deque(maxlen=3)
        options = (*_OPTIONS, f"ConnectTimeout={self._timeout + 1:.0f}")
        command = [*shlex.split(settings.ssh.ssh_cmd), "-T", *(f"-o{each}" for each in options)]
        command += [*host.ssh_arguments, shlex.join(["sh", "-c", _script(settings.torc_cmd)])]
        try:
            # In its own session Ctrl-C does not reach it, so that jobs can still be handed back.
            pipe = subprocess.PIPE
            self._process = process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise HostError(f"cannot run {command[0]}: {error.strerror}") from None
        assert process.stdin
        assert process.stdout
        self.writer, self.reader = process.stdin, process.stdout
        self._listener = threading.Thread(target=self._read_errors, daemon=True)
        self._listener.start()

    def await_agent(self, *, check_version: bool = True) -> None:
        """Wait until the agent is ready for a request. Raises HostError."""
        timer = threading.Timer(self._timeout, self.abort, [f"no answer in {self._timeout:g} s"])
        timer.daemon = True
        timer.start()
        try:
            self._await_greeting(check_version)
        except HostError:
            self.close()
            raise
        finally:
            timer.cancel()
        self._errors.clear()
        self._is_greeted = True

    def send(self, request: Request) -> None:
        """Send the agent its one request."""
        with suppress(OSError):  # The reader finds that the connection has ended.
            self.writer.write(msgspec.json.encode(request) + b"\n")
            self.writer.flush()

    def wait(self, timeout: float | None = None) -> int:
        """Wait for `ssh` to end, or end it after `timeout`. Returns its exit code."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(self._timeout if timeout is None else timeout)
        self.abort("it did not end")
        self._listener.join(1)
        return self._process.wait()

    def abort(self, reason: str) -> None:
        """End `ssh` and its jump hosts' processes now, from any thread."""
        if self._process.poll() is None:
            self._abort_reason = self._abort_reason or reason
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        """End `ssh` and close its pipes. Not for pipes that a Link has taken over."""
        self.wait(0)
        self.reader.close()
        with suppress(OSError):
            self.writer.close()

    @property
    def last_error(self) -> str:
        """The last line that `ssh` or the host wrote to stderr."""
        return self._errors[-1].removeprefix("Error: ") if self._errors else ""

    def _await_greeting(self, check_version: bool) -> None:
        found, own = "", version("torc-dispatch")
        # The user's shell may print anything before it runs the command.
        while line := self.reader.readline(_LONGEST_LINE):
            if line == GREETING:
                if found == own or not check_version:
                    return
                raise HostError(f"it has torc {found}, and this machine has {own}")
            if named := _VERSION_LINE.search(line):
                found = printable(named[1].decode(errors="replace"))
        code = self.wait()
        if self._abort_reason:
            raise HostError(self._abort_reason)
        said = " ".join(self._errors) or f"exit code {code}"
        if code == _SSH_FAILED:
            raise HostError(f"it cannot be reached: {said}")
        if code == _NOT_FOUND:
            raise HostError(f"torc was not found there; install it or set runner.torc_cmd ({said})")
        if found and found != own:
            raise HostError(f"it has torc {found}, and this machine has {own}")
        raise HostError(f"its torc is broken, or another build than this machine's: {said}")

    def _read_errors(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            while raw := stream.readline(_LONGEST_LINE):
                if line := printable(raw.decode(errors="replace").rstrip()):
                    self._errors.append(line)
                    if self._is_greeted and self._on_line:
                        self._on_line(line)


def _script(torc_cmd: str) -> str:
    """Write what the host's shell runs. `--version` is what every version of torc answers."""
    torc = re.sub(
        r"^(~/)?(.*)", lambda path: (path[1] or "") + shlex.quote(path[2]), torc_cmd or "torc"
    )
    # A shell that ssh starts has a short PATH, without the user's virtual environment.
    path = f'PATH="$PATH:$HOME/.local/bin":{shlex.quote(sysconfig.get_path("scripts"))}; '
    return f"{'' if torc_cmd else path}{torc} --version && exec {torc} remote serve"
