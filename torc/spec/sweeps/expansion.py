"""Decides which parameters each entry has, and so cuts a section into blocks."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from torc.model.errors import suggestion
from torc.model.graph import MAX_JOBS
from torc.parsing.errors import SpecError, at, spell_count
from torc.parsing.files import find_file
from torc.parsing.scalars import compact_json
from torc.spec.blocks import Block, Entry, Listed, Swept
from torc.spec.schema import Expandable, Spec
from torc.spec.sweeps.grid import Grid, fold
from torc.spec.sweeps.parameters import combine, parse_parameter
from torc.spec.sweeps.seeds import SeedSource
from torc.spec.sweeps.templates import PLACEHOLDER, Value, show_all

_NO_PARAMETERS = Grid([])
_NOT_A_RANGE = re.compile(r"\d+(?:\.\.|-)\d+|[\d.]+(?:, ?[\d.]+)+")


class Expander:
    """Finds the parameters of a spec's entries, and reads each shared value or table once."""

    def __init__(self, spec: Spec, folder: Path, warnings: list[str], seeds: SeedSource) -> None:
        self._seeds = seeds
        self._spec, self._folder, self._warnings = spec, folder, warnings
        self._tables: dict[str, Grid] = {}
        self._shared: dict[str, Sequence[Value]] = {}
        self.grids: list[Grid] = []
        """Between them, these name every parameter and column in the spec."""
        if spec.parameters and spec.parameters_file:
            raise SpecError("give 'parameters' or 'parameters_file', not both", "parameters_file")
        if spec.parameters_file:
            self.grids.append(self._table(spec.parameters_file))
        self._review_values(spec.parameters or {})
        self.grids.append(Grid([{name: ()} for name in spec.parameters or ()]))

    def blocks(self, section: str, entries: Sequence[Entry]) -> list[Block[Entry]]:
        """Cut a section into blocks. None is expanded yet, so too many are refused at once."""
        blocks: list[Block[Entry]] = []
        start = total = 0
        for position in _parameterized(entries):
            with at(section, position):
                grid = self._grid(entries[position])
                if grid is None:
                    continue
                total += position - start + grid.size
                if total > MAX_JOBS:
                    raise SpecError(
                        f"{section!r} expands to {spell_count(total)} entries by here, "
                        f"and the limit is {MAX_JOBS:,}"
                    )
            if start < position:
                blocks.append(self._plain(section, start, entries[start:position]))
            if grid.size:
                blocks.append(Swept(section, position, entries[position], grid))
            self.grids.append(grid)
            self._review(entries[position], grid)
            start = position + 1
        if start < len(entries):
            blocks.append(self._plain(section, start, entries[start:]))
        return blocks

    def fill_shared(self, text: str) -> str:
        """Replace each shared parameter by its only value, or else by what was written."""

        def replacement(match: Any) -> str:
            written = (self._spec.parameters or {}).get(match[1])
            if written is None:
                return str(match[0])
            if len(values := self._shared_values(match[1])) == 1:
                return show_all(values, match[2] or "")[0]
            return written if isinstance(written, str) else compact_json(written)

        return PLACEHOLDER.sub(replacement, text)

    def _grid(self, entry: Expandable) -> Grid | None:
        if entry.parameters_file or entry.use_parameters_file:
            return self._table_for(entry)
        own, columns = entry.parameters or {}, {}
        for name in entry.use_parameters or ():
            if name in own:
                continue
            is_used = any(found == name for found, _ in PLACEHOLDER.findall(repr(entry)))
            if name not in (shared := self._spec.parameters or {}):
                cause = f"'use_parameters' names {name!r}, which is not among the shared parameters"
                if is_used:
                    raise SpecError(cause + suggestion(name, shared), "use_parameters")
                self._warnings.append(cause + suggestion(name, shared))
            elif is_used or not own:
                columns[name] = self._shared_values(name)
        self._review_values(own)
        for name, written in own.items():
            with at("parameters", name):
                columns[name] = parse_parameter(name, written, self._folder, self._seeds)
        return combine(columns, zipped=entry.parameter_mode == "zip") if columns else None

    def _shared_values(self, name: str) -> Sequence[Value]:
        if name not in self._shared:
            try:
                written = (self._spec.parameters or {})[name]
                self._shared[name] = parse_parameter(name, written, self._folder, self._seeds)
            except SpecError as error:
                raise error.pinned("parameters", name) from None
        return self._shared[name]

    def _table_for(self, entry: Expandable) -> Grid:
        for key in ("parameters", "parameter_mode", "use_parameters"):
            if getattr(entry, key):
                raise SpecError(f"{key!r} cannot be combined with a parameter table", key)
        if entry.parameters_file and entry.use_parameters_file:
            cause = "give 'parameters_file' or 'use_parameters_file', not both"
            raise SpecError(cause, "use_parameters_file")
        name = entry.parameters_file or self._spec.parameters_file
        if not name:
            cause = "'use_parameters_file' needs a 'parameters_file' at the top of the spec"
            raise SpecError(cause, "use_parameters_file")
        return self._table(name)

    def _table(self, name: str) -> Grid:
        from torc.spec.sweeps.tables import read_table  # Few specs need its parsers.

        if name not in self._tables:
            with at("parameters_file"):
                self._tables[name] = read_table(
                    find_file(name, self._folder), self._wanted, self._warnings
                )
        return self._tables[name]

    @cached_property
    def _wanted(self) -> set[str]:
        """Every name in braces, in the entries that read a table."""
        entries: tuple[Expandable, ...] = (
            *self._spec.jobs,
            *self._spec.files,
            *self._spec.user_data,
        )
        readers = [entry for entry in entries if entry.parameters_file or entry.use_parameters_file]
        return {fold(name) for name, _ in PLACEHOLDER.findall(repr(readers))}

    def _review(self, entry: Any, grid: Grid) -> None:
        """Braces have other uses, so one that only looks like a slip gets a warning."""
        if not grid.size:
            self._warnings.append(f"{entry.name!r} is left out: one of its lists is empty")
        for field in ("name", "command", "path"):
            for name, _ in PLACEHOLDER.findall(getattr(entry, field, "")):
                if name.isidentifier() and not grid.find(name):
                    hint = self._hint(name, grid)
                    if hint or field == "name" or (grid.is_table and name != "print"):
                        self._warnings.append(
                            f"{{{name}}} in the {field} of {entry.name!r} is not one of its "
                            f"parameters, and stays as written{hint}"
                        )

    def _review_values(self, parameters: dict[str, Any]) -> None:
        for name, written in parameters.items():
            if isinstance(written, str) and _NOT_A_RANGE.fullmatch(written):
                self._warnings.append(
                    f"the parameter {name!r} has the one value {written!r}; "
                    'write a range like "1:3", or a list like [1, 2, 3]'
                )

    def _hint(self, name: str, grid: Grid) -> str:
        if name in (self._spec.parameters or ()):
            return "; to use the shared parameter, list it in 'use_parameters'"
        if self._spec.parameters_file and self.grids[0].find(name):
            return "; to use the shared table, set 'use_parameters_file'"
        return suggestion(name, grid.names)

    def _plain(self, section: str, start: int, entries: Sequence[Entry]) -> Listed[Entry]:
        if self._spec.parameters or self._spec.parameters_file:
            for entry in entries:
                self._review(entry, _NO_PARAMETERS)
        return Listed(section, start, entries, len(entries))


def _parameterized(entries: Sequence[Expandable]) -> list[int]:
    return [
        position
        for position, entry in enumerate(entries)
        if entry.parameters
        or entry.use_parameters
        or entry.parameters_file
        or entry.use_parameters_file
    ]
