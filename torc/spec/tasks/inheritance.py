"""Works out what a task gets through `uses`, and fills in `${{ name }}`."""

import re
from dataclasses import dataclass, field
from typing import Any

from torc.parsing.conform import as_text, conform
from torc.parsing.errors import SpecError, at, unknown
from torc.parsing.trees import MAX_DEPTH, TOO_DEEP
from torc.spec.tasks import schema
from torc.spec.tasks.packages import Catalog, Task

_REFERENCE = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_MAX_TEXT = 1_000_000
_CHECKED_TYPES = {"int": int, "float": float, "bool": bool}


@dataclass
class Inherited:
    """A task, together with all that it uses. Tags are not inherited."""

    script: Task | None = None
    """The task that has the `run`."""
    shell: str | None = None
    values: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    needs: tuple[Task, ...] = ()


class Inheritance:
    """Follows the `uses` of tasks, and remembers what each one inherits."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._known: dict[Task, Inherited] = {}

    def of(self, task: Task) -> Inherited:
        """The script, shell, parameters and needs that a task ends up with."""
        chain: dict[Task, None] = {}
        base: Task | None = task
        while base and base not in self._known:
            chain[base] = None
            with base.blamed("uses"):
                uses = base.written.uses
                base = self._catalog.find(uses, base.package) if uses else None
                if base in chain or len(chain) > MAX_DEPTH:
                    names = " -> ".join(link.name for link in [*chain, base] if link)
                    problem = "goes round in a cycle" if base in chain else "goes too deep"
                    raise SpecError(f"'uses' {problem}: {names}")
        inherited = self._known[base] if base else Inherited()
        for link in reversed(chain):
            inherited = self._known[link] = self._extend(inherited, link)
        return inherited

    def named_by(self, task: Task, key: str) -> list[Task]:
        """The tasks in `needs` or `feeds`."""
        found: list[Task] = []
        try:
            found.extend(self._catalog.find(n, task.package) for n in getattr(task.written, key))
        except SpecError:
            with task.blamed(key, len(found)):
                raise
        return found

    def _extend(self, base: Inherited, task: Task) -> Inherited:
        written = task.written
        if written.shell == "pytask":
            with task.blamed("shell"):
                raise SpecError("'shell: pytask' is not supported; run Python from a shell script")
        merged = Inherited(
            task if written.run is not None else base.script,
            written.shell or base.shell,
            types=dict(base.types),
            needs=(*base.needs, *self.named_by(task, "needs")),
        )
        if shared := task.package.written.parameters:
            with task.package.blamed("with"):
                _declare(merged, shared)
        merged.values |= base.values
        if written.parameters:
            with task.blamed("with"):
                if written.uses and written.run is None:
                    _refuse_new_names(written.parameters, merged)
                _declare(merged, written.parameters)
        return merged


def _refuse_new_names(parameters: dict[str, Any], inherited: Inherited) -> None:
    for name, value in parameters.items():
        if name not in inherited.values and not (isinstance(value, dict) and "type" in value):
            raise unknown("parameter", name, inherited.values, name)


def _declare(inherited: Inherited, parameters: dict[str, Any]) -> None:
    for name, value in parameters.items():
        with at(name):
            what = f"parameter {name!r}"
            if isinstance(value, dict):
                declared = conform(value, schema.Parameter, what)
                value = declared.value
                if declared.type:
                    inherited.types[name] = declared.type
            checked = _CHECKED_TYPES.get(inherited.types.get(name, ""))
            if checked and value is not None and not _REFERENCE.search(str(value)):
                conform(value, checked, what)
            items = value if isinstance(value, list) else [] if value is None else [value]
            inherited.values[name] = " ".join(
                str(item) if isinstance(item, float) else as_text(item, what) for item in items
            )


class References:
    """Fills in `${{ name }}`. A parameter's value may refer to other parameters."""

    def __init__(self, values: dict[str, str], built_in: dict[str, str]) -> None:
        self._values = values
        self._filled = {name: text for name, text in built_in.items() if name not in values}
        self._open: list[str] = []

    def fill(self, value: Any, depth: int = 0) -> Any:
        """A copy of a value with every reference in its texts replaced."""
        if depth > MAX_DEPTH:
            raise SpecError(TOO_DEEP)
        if isinstance(value, str):
            return _REFERENCE.sub(self._replacement, value)
        if isinstance(value, dict):
            return {key: self.fill(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.fill(item, depth + 1) for item in value]
        return value

    def _replacement(self, reference: re.Match[str]) -> str:
        name = reference[1]
        if name in self._filled:
            return self._filled[name]
        if name not in self._values:
            if not name.isidentifier():
                raise SpecError(
                    f"{reference[0]} is not supported; only a parameter's name can go in"
                )
            raise unknown("parameter", name, [*self._values, *self._filled])
        if name in self._open or len(self._open) > MAX_DEPTH:
            raise SpecError(f"parameters refer to each other: {' -> '.join([*self._open, name])}")
        self._open.append(name)
        text = self._filled[name] = _REFERENCE.sub(self._replacement, self._values[name])
        self._open.pop()
        if len(text) > _MAX_TEXT:
            raise SpecError(f"parameter {name!r} expands to more than {_MAX_TEXT:,} characters")
        return text
