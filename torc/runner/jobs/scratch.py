"""Makes and removes the private scratch folders of jobs that ask for one."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from torc.runner.processes.interface import HostFault

VARIABLE = "TORC_SCRATCH_DIR"
_TEMP_VARIABLES = ("TEMP", "TMP") if sys.platform == "win32" else ("TMPDIR",)
_RECORD_SUFFIX = ".scratch"


def make(env: dict[str, str], temp_folder: str) -> str:
    """Make a folder where `env` keeps temporary files, and point `env` to it.

    Returns its path, which is also recorded in the runner's `temp_folder` for the watchdog.
    """
    try:
        parent = env.get(_TEMP_VARIABLES[0]) or None
        folder = os.path.abspath(tempfile.mkdtemp(prefix="torc-job-", dir=parent))
    except OSError as error:
        is_runners = parent == (os.environ.get(_TEMP_VARIABLES[0]) or None)
        problem = f"cannot make a scratch folder in {parent or 'the temporary folder'}"
        raise (HostFault if is_runners else ValueError)(f"{problem}: {error.strerror}") from error
    with suppress(OSError):
        _record_of(folder, temp_folder).write_bytes(os.fsencode(folder))
    env |= dict.fromkeys((VARIABLE, *_TEMP_VARIABLES), folder)
    return folder


def remove(folder: str, temp_folder: str) -> None:
    """Remove a scratch folder, including the folders in it that the job made read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder) and not os.path.islink(folder):
        _allow_removal(folder)
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        _record_of(folder, temp_folder).unlink()


def remove_all(temp_folder: str) -> None:
    """Remove the scratch folders that a runner which has died left."""
    for record in Path(temp_folder).glob(f"*{_RECORD_SUFFIX}"):
        with suppress(OSError):
            remove(os.fsdecode(record.read_bytes()), temp_folder)


def _record_of(folder: str, temp_folder: str) -> Path:
    return Path(temp_folder, os.path.basename(folder) + _RECORD_SUFFIX)


def _allow_removal(folder: str) -> None:
    with suppress(OSError):
        os.chmod(folder, 0o700)
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                _allow_removal(entry.path)
