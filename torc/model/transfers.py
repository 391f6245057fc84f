"""Defines the values that say how far the files of an attempt have travelled."""

from typing import Literal

from torc.model.value import Value

Obstacle = Literal["nobody", "link", "disk_full", "error"]
"""Why files wait: no live process sees the workflow's folder, the other end does not answer, a
disk is full, or a file or the file store cannot be used."""


class Transfer(Value, frozen=True):
    """What a runner tells the broker of an attempt whose files are under way."""

    files: Literal["inputs", "outputs", "logs"]
    """With outputs or logs, the command has ended, and the attempt holds no slot."""
    obstacle: Obstacle | None = None
    detail: str = ""
