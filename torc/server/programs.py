"""Finds a Redis or Valkey program, and installs one when there is none."""

import logging
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from torc.model.errors import BrokerError
from torc.server.locks import locked
from torc.store.connection.health import OLDEST_REDIS

_NAMES = ("redis-server", "valkey-server")
_INSTALL_SECONDS = 300
_ADVICE = (
    "install Redis 7 or Valkey (Debian, Ubuntu: redis-server; Fedora, RHEL, Homebrew: valkey; "
    "conda-forge: valkey-server), or name a broker with --url"
)

log = logging.getLogger(__name__)


def find_program(configured: str = "", last_used: str = "") -> str:
    """The program to start, which is installed first if need be."""
    return existing_program(configured, last_used) or _install()


def existing_program(configured: str = "", last_used: str = "") -> str | None:
    """Find a program that is recent enough: the configured one, the last used, or any."""
    if configured:
        program = _usable(os.path.expanduser(configured))
        if program is None:
            raise BrokerError(
                f"server_program is {configured!r}, which is not Redis 7.0 or later, or Valkey"
            )
        return program
    candidates = [last_used, *_NAMES]
    if _finished_mark().exists():
        candidates.append(str(_own_program()))
    return next(filter(None, map(_usable, filter(None, candidates))), None)


def _usable(name: str) -> str | None:
    path = shutil.which(name)
    if path is None:
        return None
    try:
        said = subprocess.run(
            [path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = re.search(rb"\bv=(\d+)\.(\d+)", said.stdout)
    recent = version and (int(version[1]), int(version[2])) >= OLDEST_REDIS
    return os.path.abspath(path) if recent else None


def _prefix() -> Path:
    """The folder of torc's own Valkey: one for each kind of machine, as they may share a home."""
    machine = f"{sys.platform}-{os.uname().machine}"
    return platformdirs.user_data_path("torc") / f"valkey-{machine}"


def _own_program() -> Path:
    return _prefix() / "bin" / "valkey-server"


def _finished_mark() -> Path:
    return _prefix() / "installed"


def _install() -> str:
    prefix = _prefix()
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locked(prefix.with_suffix(".lock"), _INSTALL_SECONDS):
        if program := existing_program():
            return program
        log.info(
            "No Redis 7 or Valkey is on PATH. Installing Valkey from conda-forge in %s", prefix
        )
        shutil.rmtree(prefix, ignore_errors=True)
        problem = _run_installer(prefix)
        program = _usable(str(_own_program()))
        if problem or program is None:
            shutil.rmtree(prefix, ignore_errors=True)
            raise BrokerError(
                f"could not install Valkey ({problem or 'it does not run'}); {_ADVICE}"
            )
        _finished_mark().touch()
        return program


def _run_installer(prefix: Path) -> str | None:
    """Run installer.py in a process of its own, for its time limit. Returns any error."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("installer.py")), str(prefix)]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_INSTALL_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"not done after {_INSTALL_SECONDS} s"
    said = result.stderr.strip().splitlines() or [f"the installer ended with {result.returncode}"]
    return said[-1] if result.returncode else None
