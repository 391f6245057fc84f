"""Writes the script with which a job runs one command of a task, as `ctxt.exec` would."""

import shlex
from collections.abc import Sequence

from torc.plugins.dvflow.environment import Changes, as_script

APPENDED_FILES = ("DFM_OUTPUT", "DFM_ENV", "DFM_PATH", "DFM_MARKERS")
"""The variables that name the files in which a shell task leaves its results."""


def script(
    words: Sequence[str],
    folder: str,
    log: str,
    changes: Changes,
    inherited_file: str | None,
    emptied: Sequence[str],
) -> str:
    """Return a bash script that runs `words`, and prints both to `log` and to the job's own log.

    It first empties the files in `emptied`, so that nothing counts from an attempt that failed.
    """
    variables, prefix = as_script(changes, inherited_file)
    lines = [
        f"cd {shlex.quote(folder)} || exit 127",
        *(f": > {shlex.quote(path)} || exit 127" for path in (log, *emptied)),
        # Not a pipeline, which would never end if the command left a server running. The runner
        # waits for tee, which outlives a stop so as to keep the command's last words.
        f"exec 3> >(trap '' INT TERM; exec tee -a {shlex.quote(log)})",
        *variables,
        f"{shlex.join([*prefix, *words])} >&3 2>&3 3>&-",
    ]
    return "\n".join(lines) + "\n"
