"""Where an attempt's output lies under the output folder."""

from typing import NamedTuple, Self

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


def log_stem(workflow_id: int, job_id: int, run_id: int, attempt_id: int) -> str:
    return f"job_wf{workflow_id}_j{job_id}_r{run_id}_a{attempt_id}"


def log_folder(workflow_id: int, job_id: int, large: bool) -> str:
    if large:
        return f"{STDIO_FOLDER}/wf{workflow_id}/{job_id // JOBS_PER_FOLDER}"
    return STDIO_FOLDER


def pack_path(pack: str) -> str:
    return f"{STDIO_FOLDER}/packed/{pack}.pack"


def samples_path(stem: str) -> str:
    return f"resource_utilization/{stem}.csv"


class PackedPlace(NamedTuple):
    """One attempt's stdout, followed by its stderr, inside a pack."""

    pack: str
    offset: int
    stdout_size: int
    stderr_size: int

    def __str__(self) -> str:
        return ":".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> Self:
        pack, offset, stdout_size, stderr_size = text.split(":")
        if not pack.isalnum():
            raise ValueError(f"{pack!r} is not the name of a pack")
        return cls(pack, int(offset), int(stdout_size), int(stderr_size))
