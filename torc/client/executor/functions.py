"""Tells when a function would be pickled just as before, so that it is sent only once."""

import dis
import sys
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

import cloudpickle

from torc.runner.workers.values import ATOMS

_MOST_PARTS = 200
_ABSENT = object()


def constant_parts(function: object) -> list[object] | None:
    """Return the objects that decide a function's pickle, or None if any of them can change."""
    parts: list[object] = []
    is_constant = _collect(function, parts, []) and not cloudpickle.list_registry_pickle_by_value()
    return parts if is_constant else None


def _collect(value: object, parts: list[object], seen: list[object]) -> bool:
    kind = type(value)
    if kind is FunctionType and not is_importable(value):
        assert isinstance(value, FunctionType)
        return _collect_function(value, parts, seen)
    parts.append(value)
    if kind in ATOMS or kind is FunctionType or value is _ABSENT:
        return True
    if kind is tuple:
        assert isinstance(value, tuple)
        return len(value) < _MOST_PARTS and all(_collect(each, parts, seen) for each in value)
    if kind is ModuleType:
        return sys.modules.get(getattr(value, "__name__", "")) is value
    return isinstance(value, type | BuiltinFunctionType) and is_importable(value)


def _collect_function(function: FunctionType, parts: list[object], seen: list[object]) -> bool:
    if function in seen:
        parts.append(seen.index(function))
        return True
    seen.append(function)
    names = _global_names(function.__code__)
    if names is None or function.__dict__ or len(parts) > _MOST_PARTS:
        return False
    parts += function.__code__, function.__name__, function.__qualname__, function.__doc__
    held = [*(defaults := function.__defaults__ or ()), len(defaults)]
    if function.__kwdefaults__:
        for name, default in function.__kwdefaults__.items():
            held += name, default
    if function.__closure__:
        try:
            held += [cell.cell_contents for cell in function.__closure__]
        except ValueError:  # A cell that is still empty.
            return False
    for name in names:
        held.append(function.__globals__.get(name, _ABSENT))
    for each in held:
        if type(each) in ATOMS:
            parts.append(each)
        elif not _collect(each, parts, seen):
            return False
    return True


@lru_cache(1024)
def _global_names(code: CodeType) -> tuple[str, ...] | None:
    """Return the globals that code reads, or None if it assigns to one or to an outer variable."""
    names = []
    for step in dis.get_instructions(code):
        is_outer = step.opname.endswith("_DEREF") and step.argval in code.co_freevars
        if step.opname.startswith(("STORE", "DELETE")) and (is_outer or "GLOBAL" in step.opname):
            return None
        if "GLOBAL" in step.opname or step.opname == "LOAD_NAME":
            names.append(step.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if (more := _global_names(inner)) is None:
                return None
            names += more
    return tuple(dict.fromkeys(names))


def is_importable(value: object) -> bool:
    """Whether a worker can find a function or class by its name."""
    module_name = getattr(value, "__module__", None)
    module = sys.modules.get(module_name or "") if module_name != "__main__" else None
    return module is not None and getattr(module, getattr(value, "__qualname__", ""), None) is value
