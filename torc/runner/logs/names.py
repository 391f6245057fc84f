"""Names the files under the output folder that hold an attempt's output."""

import os
from contextlib import suppress
from typing import NamedTuple, Self

from torc.model.context import DEFAULT_OUTPUT_DIR, OWNERS_FOLDER
from torc.model.workflow import WorkflowSettings

STDIO_FOLDER = "job_stdio"
LARGE_WORKFLOW = 10_000
JOBS_PER_FOLDER = 1_000

SUFFIXES = {
    "separate": (".o", ".e"),
    "packed": (".o", ".e"),
    "combined": (".log", ".log"),
    "no_stdout": (None, ".e"),
    "no_stderr": (".o", None),
    "none": (None, None),
}
"""Of the files that take stdout and stderr, by stdio mode."""


def log_name(root: str, workflow_id: int, created_at: float, *, reserve: bool = False) -> str:
    """What stands for a workflow in the names of its files under `root`.

    Every namespace and broker has a workflow 1. The first to `reserve` it here is `wf1`, and the
    others add their time of creation, so that none overwrites or is shown another's logs.
    """
    plain = f"wf{workflow_id}"
    full = _full_name(workflow_id, created_at)
    path = os.path.join(root, OWNERS_FOLDER, plain)
    if reserve and not _first_line(path):
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "a") as file:  # Of several at once, the first line wins.
                file.write(f"{full}\n")
    return plain if _first_line(path) in ("", full) else full


def home_output_dir(workflow: WorkflowSettings) -> str:
    """The output folder to which logs come home. It always lies inside the workflow's folder."""
    folder, kept = workflow.folder_path or "", workflow.run_flags.output_dir
    inside = os.path.join(os.path.realpath(folder), "")
    name = os.path.realpath(kept).removeprefix(inside) if kept else ""
    return os.path.join(folder, name if name and not os.path.isabs(name) else DEFAULT_OUTPUT_DIR)


def has_logs_of(root: str, workflow_id: int, created_at: float) -> bool:
    """Whether a runner of this very workflow has named its logs under `root`."""
    owner = _first_line(os.path.join(root, OWNERS_FOLDER, f"wf{workflow_id}"))
    return owner == _full_name(workflow_id, created_at)


def _full_name(workflow_id: int, created_at: float) -> str:
    return f"wf{workflow_id}-{created_at * 1000:.0f}"


def _first_line(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.readline(100).strip()
    except OSError:
        return ""


def log_stem(name: str, job_id: int, run_id: int, attempt_id: int) -> str:
    """What the names of an attempt's files start with. `name` is a `log_name`."""
    return f"job_{name}_j{job_id}_r{run_id}_a{attempt_id}"


def log_folder(workflow_id: int, job_id: int, large: bool) -> str:
    """The folder of a job's logs. A large workflow has one for each thousand jobs."""
    if large:
        return f"{STDIO_FOLDER}/wf{workflow_id}/{job_id // JOBS_PER_FOLDER}"
    return STDIO_FOLDER


def pack_path(pack: str) -> str:
    """The file of the pack with this name."""
    return f"{STDIO_FOLDER}/packed/{pack}.pack"


def samples_path(stem: str) -> str:
    """The file of the time series with this stem."""
    return f"resource_utilization/{stem}.csv"


class PackedPlace(NamedTuple):
    """Where in a pack one attempt's stdout is. Its stderr follows at once."""

    pack: str
    offset: int
    stdout_size: int
    stderr_size: int

    def __str__(self) -> str:
        return ":".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the text that `str` makes. Raises ValueError."""
        pack, offset, stdout_size, stderr_size = text.split(":")
        if not pack.isalnum():
            raise ValueError(f"{pack!r} is not the name of a pack")
        return cls(pack, int(offset), int(stdout_size), int(stderr_size))
