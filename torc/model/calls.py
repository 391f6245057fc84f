"""Describes the jobs that call a Python function. To all but workers and clients, it is bytes."""

import sys
from collections.abc import Iterable

from torc.model.value import Value

LARGEST_INLINE_BYTES = 4096
"""A larger pickle is a file. Runners remember their latest 20,000 calls and results."""


class Python(Value, frozen=True):
    """The Python of the program that submitted some calls, which their workers imitate."""

    id: str
    """A random word. Workers serve one id, so a later program sees its modules as they are then."""
    executable: str
    version: str = ""
    """What `python_version` must say in the worker. If it is empty, any version will do."""
    path: tuple[str, ...] = ()
    """Its own folders of modules. Those inside the workflow's folder are relative to that."""
    values: str = ""
    """Where large results go, from the workflow's folder. If it is empty, no result is kept."""


class Function(Value, frozen=True):
    """What the calls of one function share."""

    python: Python
    command: str
    """Stands for the call. A job whose command has been changed runs that command instead."""
    pickled: bytes = b""
    """The function, unless each call brings its own."""


class Pickled(Value, frozen=True, array_like=True, gc=False):
    """A pickle, or the path from the workflow's folder of a file that holds one."""

    data: bytes = b""
    file: str = ""


class Call(Value, frozen=True, array_like=True, gc=False):
    """What one call has of its own."""

    data: bytes
    """The pickle of its arguments and keywords, and of its function if that is not shared."""
    files: tuple[str, ...] = ()
    """The files that the pickle refers to, from the workflow's folder."""
    inputs: tuple[int | Pickled, ...] = ()
    """The futures that it refers to: each the index of a job, or else its value."""

    def all_files(self, inputs: Iterable[Pickled]) -> list[str]:
        """Return the files that it reads, given the values of its `inputs`."""
        return [*self.files, *(each.file for each in inputs if each.file)]


def python_version() -> str:
    """Name this Python as far as pickled code depends on it, as in `cpython 3.11`."""
    return f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
