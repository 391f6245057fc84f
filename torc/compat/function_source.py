"""Makes a mapped job call the same function as the script that mapped it."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from importlib.machinery import PathFinder
from typing import Any

from torc.model.errors import InvalidInput


def describe_source(
    module: str, directory: str | None, functions: Iterable[str], workflow_folder: str | None
) -> dict[str, Any]:
    """Check that a module has these functions, and return what a job needs to find that module."""
    source: dict[str, Any] = {"module": module}
    if directory is None:
        folder = _own_folder(module)
    else:
        source["module_directory"] = folder = os.path.abspath(directory)
    if folder and _origin(module, [folder]):
        # First from the job's own folder, which is right also for a copy or on another machine.
        inside = os.path.join(workflow_folder or "", "")
        relative = [os.path.relpath(folder, inside)] if _is_inside(folder, inside) else []
        source["module_folders"] = [*relative, folder]
    _check_functions(module, folder, functions)
    return source


def load_function(call: Any) -> Callable[..., Any]:
    """Import the function that a job's input names. No other copy of its module will do."""
    if not (isinstance(call, dict) and {"module", "func"} <= call.keys()):
        raise InvalidInput("this job names no function; `map_function_to_jobs` makes such jobs")
    if (folder := _folder_for_job(call)) and os.path.abspath(folder) not in sys.path[:1]:
        sys.path.insert(0, os.path.abspath(folder))
    # A console script, unlike `python script.py`, does not look beside the user's files.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    function: Callable[..., Any] = getattr(import_module(call["module"]), call["func"])
    return function


def _folder_for_job(call: Mapping[str, Any]) -> str | None:
    folders: list[str] = call.get("module_folders", [])
    for folder in folders:
        if _origin(call["module"], [os.path.abspath(folder)]):
            return folder
    if folders:
        places = " or ".join(dict.fromkeys(map(os.path.abspath, folders)))
        raise InvalidInput(f"the module {call['module']!r} is not in {places} on this machine")
    return call.get("module_directory")


def _own_folder(module: str) -> str | None:
    """Return this script's folder or the working one, if the script gets the module from there."""
    meant = _origin(module, [*sys.path, os.getcwd()])
    script = getattr(sys.modules["__main__"], "__file__", None)
    beside_script = [os.path.dirname(os.path.realpath(script))] if script else []
    for folder in (*beside_script, os.getcwd()):
        if meant and _origin(module, [folder]) == meant:
            return folder
    return None


def _origin(module: str, folders: list[str]) -> str | None:
    """Return the file or folder of a module's top package, if one of the folders holds it."""
    PathFinder.invalidate_caches()
    found = PathFinder.find_spec(module.partition(".")[0], list(map(os.path.abspath, folders)))
    if found is None:
        return None
    return os.path.realpath(found.origin or next(iter(found.submodule_search_locations or ())))


def _is_inside(path: str, folder: str) -> bool:
    return bool(folder) and os.path.join(path, "").startswith(folder)


def _check_functions(module: str, folder: str | None, functions: Iterable[str]) -> None:
    """Import the module as a job will, and leave the script's own copy of it as it was."""
    package, path = module.partition(".")[0], sys.path.copy()
    meant = folder and _origin(module, [folder])
    loaded = getattr(sys.modules.get(package), "__file__", None)
    is_other = bool(meant and loaded and os.path.realpath(loaded) != meant)
    names = [name for name in sys.modules if is_other and name.partition(".")[0] == package]
    set_aside = {name: sys.modules.pop(name) for name in names}
    sys.path[:0] = [folder] if folder else []
    try:
        for function in functions:
            getattr(import_module(module), function)
    finally:
        sys.path[:] = path
        sys.modules.update(set_aside)
