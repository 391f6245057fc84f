"""Reads the values of parameters: ranges, lists, `@file` and `random:N`."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from torc.model.graph import MAX_JOBS, JobColumns, SweptEnv
from torc.parsing.errors import SpecError, at, spell_count
from torc.parsing.files import find_file, read_text
from torc.parsing.scalars import Spelled, compact_json, read_number, show_number
from torc.spec.fields import check_text
from torc.spec.sweeps.grid import Grid
from torc.spec.sweeps.seeds import SeedSource
from torc.spec.sweeps.templates import Value

_MOST_SEEDS = 1_000_000
_LIST_ITEM = r"""\s*(?:"([^"]*)"\s*|'([^']*)'\s*|([^,]*))(?:,|\Z)"""


def make_grid(
    parameters: Mapping[str, Any],
    *,
    zipped: bool = False,
    folder: Path = Path(),
    seeds: SeedSource | None = None,
) -> Grid:
    """Every combination of the parameters' values or, zipped, the first of each, and so on."""
    columns, seeds = {}, seeds or SeedSource()
    for name, written in parameters.items():
        with at(name):
            columns[name] = parse_parameter(name, written, folder, seeds)
    return combine(columns, zipped=zipped)


def record_parameters(jobs: JobColumns, grid: Grid) -> None:
    """Give parameters to jobs that were made by filling one command after another from a grid."""
    named = cache(lambda profile: replace(profile, parameter_names=tuple(grid.names)))
    jobs.profiles = list(map(named, jobs.profiles))
    for first in range(0, len(jobs), grid.size) if jobs else ():
        jobs.swept_env.append(SweptEnv(first, grid.size, {}, grid.spellings()))


def combine(columns: dict[str, Sequence[Value]], *, zipped: bool) -> Grid:
    """The grid of parameters whose values are already read."""
    if not zipped:
        return Grid([{name: values} for name, values in columns.items()])
    if len(set(map(len, columns.values()))) > 1:
        lengths = ", ".join(f"{name!r} has {len(values):,}" for name, values in columns.items())
        raise SpecError(f"zip needs as many values of each parameter, but {lengths}")
    return Grid([columns])


def parse_parameter(name: str, written: Any, folder: Path, seeds: SeedSource) -> Sequence[Value]:
    """The values of a named parameter, which may be random seeds."""
    if not (isinstance(written, str) and written.strip().startswith("random:")):
        return parse_values(written, folder)
    amount = written.partition(":")[2].strip()
    if not (re.fullmatch("[0-9]{1,7}", amount) and 0 < int(amount) <= _MOST_SEEDS):
        raise SpecError(
            f"{written!r} needs a number of seeds up to {_MOST_SEEDS:,}, as in random:10"
        )
    return seeds.draw(name, int(amount))


def parse_values(written: Any, folder: Path = Path()) -> Sequence[Value]:
    """The values that one parameter's range, list, `@file` or single value stands for."""
    if isinstance(written, range):
        _check_count(max(0, -((written.start - written.stop) // written.step)))
        return written
    if isinstance(written, list | tuple):
        return [as_value(item) for item in written]
    if written is None or isinstance(written, Mapping):
        raise SpecError('a parameter needs a value, a list or a range in quotes, like "1:5"')
    if not isinstance(written, str):
        return [as_value(written)]
    text = written.strip()
    check_text(text)
    if text.startswith("@"):
        return _lines_of(find_file(text[1:].strip(), folder))
    if text.startswith("{") and text.endswith("}") and ":" in text and "," not in text:
        text = text[1:-1].strip()
    if text.startswith("[") and text.endswith("]"):
        return _list(text[1:-1].strip())
    return _range(text) if ":" in text else [text]


def as_value(item: Any) -> Value:
    """An item of a list or a JSON row, with the spelling that it was given."""
    if isinstance(item, Spelled):
        return item if type(item.value) in (int, float) else item.text
    if isinstance(item, str | Path):
        check_text(str(item))
        return str(item)
    if isinstance(item, float) and math.isfinite(item):
        return Spelled(repr(float(item)), item)
    return item if type(item) is int else compact_json(item)


def _lines_of(path: Path) -> list[Value]:
    lines = map(str.strip, read_text(path).split("\n"))
    values: list[Value] = [line for line in lines if line and not line.startswith("#")]
    if not values:
        raise SpecError(f"{path} holds no values")
    return values


def _list(text: str) -> list[Value]:
    values: list[Value] = []
    for item in re.finditer(_LIST_ITEM, text):
        if item[3] is None:
            values.append(item[1] or item[2] or "")
        elif bare := item[3].strip():
            values.append(bare)
    return values


def _range(text: str) -> Sequence[Value]:
    parts = [part.strip() for part in text.split(":")]
    numbers = [number for part in parts if (number := read_number(part)) is not None]
    if len(numbers) != len(parts) or len(parts) > 3:
        raise SpecError(
            f"{text!r} is not a range like 1:10 or 0:1:0.25; "
            f"for one value that holds a colon, write a list: [{text!r}]"
        )
    # Counting in whole units of the last decimal place keeps floats from drifting.
    digits = [show_number(number).partition(".") for number in (*numbers, 1)[:3]]
    places = max(len(fraction) for _, _, fraction in digits)
    start, end, step = (int(whole + fraction.ljust(places, "0")) for whole, _, fraction in digits)
    if step == 0:
        raise SpecError(f"the range {text!r} has a step of zero")
    count = (end - start) // step + 1
    if count <= 0:
        raise SpecError(f"the range {text!r} is empty; it needs a step of the other sign")
    _check_count(count)
    units = range(start, start + count * step, step)
    return _Decimals(units, 10**places) if places else units


def _check_count(count: int) -> None:
    if count > MAX_JOBS:
        raise SpecError(f"the range has {spell_count(count)} values, and the limit is {MAX_JOBS:,}")


class _Decimals(Sequence[Value]):
    """A range of floats, which costs nothing until it is read."""

    def __init__(self, units: range, scale: int) -> None:
        self._units, self._scale = units, scale

    def __len__(self) -> int:
        return len(self._units)

    def __getitem__(self, index: Any) -> Any:
        return self._units[index] / self._scale
