"""Reads a bounded piece of an attempt's output or samples from an output folder."""

import os
from collections.abc import Iterator
from typing import Literal

from torc.model.value import Value
from torc.runner.logs.names import (
    STDIO_FOLDER,
    PackedPlace,
    log_folder,
    log_name,
    log_stem,
    pack_path,
    samples_path,
)

CHUNK_BYTES = 256 * 1024

Stream = Literal["stdout", "stderr", "samples"]


class LogRequest(Value, frozen=True):
    """A request for a piece of a log. It names no path, so a runner can serve nothing else."""

    workflow_id: int
    job_id: int
    run_id: int
    attempt_id: int
    stream: Stream
    offset: int = 0
    """A negative one counts from the end."""
    place: str | None = None
    """As in `Measures.log_place`."""
    created_at: float = 0
    """When the workflow was created, which tells it from others with the same id."""

    def stem_in(self, root: str) -> str:
        """What the names of the attempt's files start with in the output folder `root`."""
        name = log_name(root, self.workflow_id, self.created_at)
        return log_stem(name, self.job_id, self.run_id, self.attempt_id)


class Chunk(Value, frozen=True):
    """A piece of a log."""

    data: bytes
    end: int
    """The offset of what follows."""


def read_chunk(request: LogRequest, root: str, spool: str | None = None) -> Chunk | None:
    """Read the piece that was asked for. Returns None if there is no such file."""
    for path, start, length in _candidates(request, root, spool):
        try:
            with open(path, "rb") as file:
                size = os.fstat(file.fileno()).st_size if length is None else length
                offset = request.offset if request.offset >= 0 else max(size + request.offset, 0)
                file.seek(start + offset)
                data = file.read(max(min(CHUNK_BYTES, size - offset), 0))
        except OSError:
            continue
        return Chunk(data, offset + len(data))
    return None


def _candidates(
    request: LogRequest, root: str, spool: str | None
) -> Iterator[tuple[str, int, int | None]]:
    """Each file that may hold it, with its start there and its length if it is not the whole."""
    stem = request.stem_in(root)
    if request.stream == "samples":
        yield f"{root}/{samples_path(stem)}", 0, None
        return
    if request.place:
        place = PackedPlace.parse(request.place)
        path = f"{root}/{pack_path(place.pack)}"
        if request.stream == "stdout":
            yield path, place.offset, place.stdout_size
        else:
            yield path, place.offset + place.stdout_size, place.stderr_size
        return
    sharded = log_folder(request.workflow_id, request.job_id, large=True)
    for folder in filter(None, (f"{root}/{STDIO_FOLDER}", f"{root}/{sharded}", spool)):
        for suffix in (".o" if request.stream == "stdout" else ".e", ".log"):
            yield f"{folder}/{stem}{suffix}", 0, None
