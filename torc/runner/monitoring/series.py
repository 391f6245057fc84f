"""Writes and reads time series of memory and CPU, as CSV files under the output folder."""

import csv
import io
import logging
import os
from contextlib import suppress

from torc.runner.logs.files import set_aside
from torc.runner.logs.names import samples_path
from torc.runner.monitoring.usage import Point
from torc.util.replacing import replacement

log = logging.getLogger(__name__)


def encode(points: list[Point]) -> bytes:
    """The points as CSV with a header."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Point._fields, *points])
    return text.getvalue().encode()


def decode(content: bytes) -> list[Point]:
    """The points that `encode` wrote."""
    _, *rows = csv.reader(content.decode().splitlines())
    return [Point(float(seconds), int(memory), float(cpu)) for seconds, memory, cpu in rows]


def make_way(root: str, stem: str) -> None:
    """Set aside an earlier series of the same name, before the first `save` of a new one."""
    with suppress(OSError):
        set_aside(f"{root}/{samples_path(stem)}")


def save(root: str, stem: str, points: list[Point]) -> None:
    """Replace the file of a series in the output folder `root`. A failure is only logged."""
    path = f"{root}/{samples_path(stem)}"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with replacement(path, 0o666, durable=False) as file:
            file.write(encode(points))
    except OSError as error:
        log.warning("Cannot save %s: %s", path, error.strerror)
