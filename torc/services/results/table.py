"""Lays out results as a table with a column for each parameter and metric, to filter and sort."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from torc.model.errors import InvalidInput, suggestion
from torc.model.metrics import metrics_as_written
from torc.parsing.scalars import read_number
from torc.services.checks import Statuses, several
from torc.services.results.reading import JobResult, list_results
from torc.services.views import Record, result_record
from torc.store import Store
from torc.util.nested import flattened

Kind = Literal["result", "parameters", "metrics"]

_SOMETIMES_PRESENT = ("cause", "workdir", "output_tail", "job_stdout", "job_stderr")
_NESTED = ("parameters", "metrics")
_CONDITION = re.compile(r"(.+?)\s*(<=|>=|!=|==|=|<|>)\s*(.*)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_INFINITIES = {"Infinity": math.inf, "-Infinity": -math.inf}
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.(?:0|[0-9]*[1-9]))?(?:[eE][-+]?[0-9]+)?")
"""No zero pads it, as one does in `007` and in the version `3.10`."""


class Source(NamedTuple):
    """Where a column's values are: among a result's own keys, its parameters or its metrics."""

    kind: Kind
    name: str

    def read(self, result: JobResult) -> Any:
        """Return the value as it was written, or None."""
        if self.kind == "parameters":
            return result.parameters.get(self.name)
        if self.kind == "metrics":
            return _written_metrics(result).get(self.name)
        return result_record(result).get(self.name)


class ResultTable:
    """Results, with a column named for each of their parameters and metrics.

    A name that is taken, such as `status`, becomes `parameters.status` or `metrics.status`.
    """

    def __init__(self, results: Iterable[JobResult]) -> None:
        self.results = list(results)
        own = [*result_record(self.results[0]), *_SOMETIMES_PRESENT] if self.results else []
        self._sources = {key: Source("result", key) for key in own}
        self.columns: dict[str, Source] = {}
        """Those of the parameters, and then those of the metrics."""
        parameters = (name for each in self.results for name in each.parameters)
        metrics = (name for each in self.results for name in _written_metrics(each))
        self._add_columns("parameters", parameters)
        self._add_columns("metrics", metrics)

    def keep(self, conditions: Iterable[str]) -> None:
        """Drop the results that fail one of these conditions, such as `loss<0.1`."""
        tests = [self._test(condition) for condition in several(conditions)]
        if tests:
            self.results = [each for each in self.results if all(test(each) for test in tests)]

    def sort(self, column: str, *, reverse: bool = False) -> None:
        """Sort by a column, numbers before text. Results without a value, or with NaN, go last."""
        source = self._source(column, "sort by")
        keyed = [(_rank(source.read(each)), each) for each in self.results]
        ranked = [(rank, each) for rank, each in keyed if rank is not None]
        ranked.sort(key=operator.itemgetter(0), reverse=reverse)
        self.results = [each for _, each in ranked] + [each for rank, each in keyed if not rank]

    def cells(self, result: JobResult) -> Record:
        """Return a result's parameters and metrics by column, as they were written."""
        return self._cells(result.parameters, _written_metrics(result))

    def rows(self) -> Iterator[Record]:
        """Yield flat rows of Python values, all with the same keys."""
        numeric = [
            name
            for kind, name in self.columns.values()
            if kind == "parameters" and self._is_numeric(name)
        ]
        for result in self.results:
            record = result_record(result)
            for key in (*_NESTED, *_SOMETIMES_PRESENT):
                record.pop(key, None)
            record |= {"status": result.status.value, "cause": result.measures.cause}
            numbers = {name: read_number(result.parameters.get(name, "")) for name in numeric}
            yield record | self._cells(result.parameters | numbers, dict(flattened(result.metrics)))

    def _cells(self, parameters: Record, metrics: Record) -> Record:
        values = {"parameters": parameters, "metrics": metrics}
        return {column: values[kind].get(name) for column, (kind, name) in self.columns.items()}

    def _add_columns(self, kind: Kind, names: Iterable[str]) -> None:
        for name in dict.fromkeys(names):
            column = name
            while column in self._sources:
                column = f"{kind}.{column}"
            self._sources[column] = self.columns[column] = Source(kind, name)

    def _source(self, column: str, verb: str) -> Source:
        """Find a column, which may always be called by its full name, such as `metrics.loss`."""
        full_names = {f"{each.kind}.{each.name}": each for each in self.columns.values()}
        if source := self._sources.get(column) or full_names.get(column):
            return source
        if not self._sources:  # There are no results to learn the names from.
            return Source("result", column)
        hint = suggestion(column, self._sources) or f"; use {', '.join(sorted(self._sources))}"
        raise InvalidInput(f"cannot {verb} {column!r}, which none of these results has{hint}")

    def _spellings(self, parameter: str) -> set[str]:
        return {each.parameters.get(parameter, "") for each in self.results} - {""}

    def _is_numeric(self, parameter: str) -> bool:
        return all(map(_is_plain_number, self._spellings(parameter)))

    def _test(self, condition: str) -> Callable[[JobResult], bool]:
        match = _CONDITION.fullmatch(condition.strip())
        if not match:
            raise InvalidInput(
                f"{condition!r} is not a condition like 'loss<0.1' or 'solver=fast'; "
                "in a shell, put it in quotes"
            )
        column, sign, text = match.groups()
        source, wanted = self._source(column, "filter by"), _comparable(text)
        read: Callable[[Any], float | str] = _comparable
        if sign not in _ORDERINGS and source.kind == "parameters":
            spellings = self._spellings(source.name)
            # Where both occur, 3.10 is not 3.1. Elsewhere 0.001 may well find 1e-3.
            if sum(_comparable(each) == wanted for each in spellings) > 1:
                read, wanted = str, text

        def test(result: JobResult) -> bool:
            if (written := source.read(result)) is None:
                return False
            value = read(written)
            if sign not in _ORDERINGS:
                return (value == wanted) != (sign == "!=")
            is_alike = isinstance(value, str) == isinstance(wanted, str)
            return is_alike and bool(_ORDERINGS[sign](value, wanted))

        return test


def result_rows(
    store: Store,
    workflow_id: int,
    *,
    where: Iterable[str] = (),
    sort_by: str | None = None,
    reverse: bool = False,
    all_runs: bool = False,
    status: Statuses = (),
) -> list[dict[str, Any]]:
    """Return results as flat rows for `pandas.DataFrame`, with a key for each parameter and metric.

    `where` takes conditions such as `"loss<0.1"`. A parameter's values become numbers if all of
    them are plain numbers, and otherwise stay as they were spelled.
    """
    results = list_results(
        store, workflow_id, all_runs=all_runs, status=status, reverse=reverse and not sort_by
    )
    table = ResultTable(results)
    table.keep(where)
    if sort_by:
        table.sort(sort_by, reverse=reverse)
    return list(table.rows())


def _written_metrics(result: JobResult) -> Record:
    stored = result.measures.metrics
    return dict(flattened(metrics_as_written(stored))) if stored else {}


def _comparable(value: Any) -> float | str:
    """Return the number that a value is or spells, or else its text."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    number = read_number(text)
    return _INFINITIES.get(text, text) if number is None else number


def _rank(value: Any) -> tuple[bool, float | str] | None:
    if value is None or value in ("", "NaN"):
        return None
    comparable = _comparable(value)
    return isinstance(comparable, str), comparable


def _is_plain_number(text: str) -> bool:
    """Whether a column of floats can hold it with nothing lost."""
    from decimal import Decimal

    if not _PLAIN_NUMBER.fullmatch(text) or (number := read_number(text)) is None:
        return False
    return Decimal(repr(float(number))) == Decimal(text) if number else not text.strip("-0.")
