"""Defines what a runner and its workers say to each other over their pipes."""

import struct

import msgspec

from torc.model.calls import Pickled, Python

GREETING = b"\0torc worker 1\0"
"""A worker's first words. What comes before them was printed by whatever started it."""

LENGTH = struct.Struct("<I")
_encode = msgspec.msgpack.Encoder().encode


class Opening(msgspec.Struct, array_like=True):
    """The first message to a worker."""

    python: Python
    folder: str
    """The workflow's folder on this machine."""
    workdir: str


class Request(msgspec.Struct, array_like=True, gc=False):
    """Asks a worker for one call."""

    variables: dict[str, str]
    """Those of the environment that differ from call to call."""
    function: bytes | None
    """As in `Function.pickled`. None is the same as for the call before."""
    data: bytes
    inputs: tuple[Pickled, ...]
    logs: tuple[str | None, str | None] | None
    """The files to print to from now on. None keeps those that are open."""
    renamed_logs: tuple[str | None, str | None] | None
    """What the runner may have renamed new `logs` to, by the time that the worker opens them."""
    closes_logs: bool


class Reply(msgspec.Struct, array_like=True, gc=False):
    """Says how a call ended."""

    code: int
    value: Pickled | None
    """What it returned or, with a code of 1, what it raised."""
    cpu_seconds: float
    """That the worker has used since it started."""
    has_printed: bool


def framed(message: Opening | Request | Reply) -> bytes:
    """Encode a message, with its length in front. A line end follows, since srun waits for one."""
    content = _encode(message) + b"\n"
    return LENGTH.pack(len(content)) + content
