"""Rebuilds, for a call's pickle, the parts of functions that cloudpickle leaves out."""

from collections.abc import Callable
from functools import lru_cache
from types import CodeType
from typing import Any


def code_of_file(code: CodeType, filename: str) -> CodeType:
    """Give code the name of its file back, for tracebacks."""
    return code.replace(co_filename=filename)


def cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Give a function an empty `functools.lru_cache` with these options."""
    return lru_cache(**options)(function)
