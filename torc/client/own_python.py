"""Describes this process's Python, so that workers can import what it does."""

import os
import site
import sys

from torc.model.calls import Python, python_version


def own_python(folder: str, values: str) -> Python:
    """Describe this Python for a workflow in `folder`. `values` is as in `Python`."""
    path: list[str] = []
    for entry in map(os.path.abspath, sys.path):
        if not _is_installed(entry):
            is_inside = _is_inside(entry, folder)
            path.append(os.path.relpath(entry, folder).replace(os.sep, "/") if is_inside else entry)
    return Python(values, sys.executable, python_version(), tuple(dict.fromkeys(path)), values)


def _is_installed(entry: str) -> bool:
    """Whether a Python puts such a folder on its path by itself. Another Python has its own."""
    library = os.path.dirname(os.__file__)
    own = (library, os.path.join(sys.base_prefix, "DLLs"), site.getusersitepackages())
    return (
        entry in site.getsitepackages()
        or any(_is_inside(entry, each) for each in own)
        or (entry.endswith(".zip") and _is_inside(entry, sys.base_prefix))
    )


def _is_inside(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))
