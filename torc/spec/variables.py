"""Fills a spec's `variables` into the whole tree, before anything else reads it."""

import os
import re
from collections.abc import Sequence
from typing import Any

from torc.parsing.conform import as_text
from torc.parsing.errors import Place, SpecError, at, unknown
from torc.parsing.trees import MAX_DEPTH, TOO_DEEP
from torc.spec.sweeps.grid import Grid
from torc.spec.sweeps.templates import PLACEHOLDER, show_all

_FROM_ENVIRONMENT = r"\$\{env:([^{}]*)\}"
_MAX_ADDED_CHARACTERS = 1_000_000_000


class Variables:
    """The constants of one spec, with `${env:NAME}` already read."""

    def __init__(self, tree: Any) -> None:
        written = tree.get("variables") if isinstance(tree, dict) else None
        with at("variables"):
            self._values = _resolve(written) if isinstance(written, dict) else {}
        self._others: dict[str, Place] = {}
        """The other names in braces, each with its first place. They must be parameters."""
        self._filled: dict[int, Any] = {}
        self._added = 0

    def fill(self, tree: Any) -> Any:
        """A copy of the tree with every variable replaced."""
        return self._fill(tree, ()) if self._values else tree

    def check_against(self, grids: Sequence[Grid]) -> None:
        """Refuse a name in braces that is both a variable and a parameter, or neither."""
        if not self._values:
            return
        parameters = {name for grid in grids for name in grid.names}
        for name in self._values:
            if name in parameters:
                raise SpecError(f"{name!r} is both a variable and a parameter", "variables", name)
        for name, place in self._others.items():
            if name not in parameters and not any(grid.find(name) for grid in grids):
                error = unknown("variable or parameter", name, [*self._values, *parameters], *place)
                error.cause += f" (for plain braces, write a space inside: {{ {name} }})"
                raise error

    def _fill(self, value: Any, place: Place) -> Any:
        if isinstance(value, str):
            return self._fill_text(value, place) if "{" in value else value
        if len(place) > MAX_DEPTH:
            raise SpecError(TOO_DEEP, *place)
        if isinstance(value, dict):
            return {
                key: item
                if key == "use_parameters" or (key == "variables" and not place)
                else self._fill(item, (*place, key))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            if id(value) not in self._filled:
                items = [self._fill(item, (*place, n)) for n, item in enumerate(value)]
                self._filled[id(value)] = items
            return self._filled[id(value)]
        return value

    def _fill_text(self, text: str, place: Place) -> str:
        def replacement(match: re.Match[str]) -> str:
            name, format_spec = match.groups()
            if name not in self._values:
                if name.isidentifier():
                    self._others.setdefault(name, place)
                return match[0]
            value = self._values[name]
            self._added += len(value)
            if self._added > _MAX_ADDED_CHARACTERS:
                cause = f"variables expand to more than {_MAX_ADDED_CHARACTERS:,} characters"
                raise SpecError(cause, *place)
            if not format_spec:
                return value
            with at(*place):
                return show_all([value], format_spec)[0]

        return PLACEHOLDER.sub(replacement, text)


def _resolve(written: dict[Any, Any]) -> dict[str, str]:
    values = {}
    unset: dict[str, str] = {}
    for name, value in written.items():
        with at(name):
            if not str(name).isidentifier():
                raise SpecError(f"the variable name {name!r} must be letters, digits and '_'")
            text = as_text(value, f"variable {name!r}")
            for inner, _ in PLACEHOLDER.findall(text):
                if inner.isidentifier():
                    raise SpecError(f"a variable cannot refer to another, as {{{inner}}} does here")
        needed = re.findall(_FROM_ENVIRONMENT, text)
        unset |= {wanted: name for wanted in needed if not os.environ.get(wanted)}
        values[name] = re.sub(_FROM_ENVIRONMENT, lambda found: os.getenv(found[1], ""), text)
    if unset:
        cause = f"not set in the environment, or empty: {', '.join(unset)}"
        raise SpecError(cause, next(iter(unset.values())))
    return values
