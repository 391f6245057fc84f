"""Plots a metric against a parameter, in few enough points to draw however many jobs there are."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import median
from typing import NamedTuple

from torc.parsing.scalars import read_number

MOST_POINTS = 2000
MOST_SERIES = 8
_MOST_MEANS = 100
_LONGEST_NUMBER, _LARGEST = 300, 1e300
_GRID = (80, 25)
"""Of more points than can be drawn, each series keeps one in each cell of this grid."""


class Axis(NamedTuple):
    """The range of a plot's places: values, their logarithms, or the numbers of categories."""

    low: float
    high: float
    is_log: bool
    categories: list[str] | None = None


class Point(NamedTuple):
    """One job's place in a plot. `job` is its position in the workflow."""

    job: int
    x: float
    y: float
    series: int


class Plot(NamedTuple):
    """A metric against a parameter."""

    x: Axis
    y: Axis
    series: list[str]
    """The values of the parameter that gives the colours, or one empty name."""
    points: list[Point]
    """All, or if there are too many, enough to cover the same area."""
    means: list[list[tuple[float, float]]]
    """For each series, the mean of all its jobs at each value, or in each short range of values."""
    jobs: int
    lowest: int
    highest: int
    """The position of the job with the highest metric."""


def plot_results(
    parameter: Mapping[int, str],
    metric: Mapping[int, float],
    colours: Mapping[int, str] | None = None,
    log_x: bool | None = None,
    log_y: bool | None = None,
) -> Plot | None:
    """Plot the jobs that have both values, if any has. Each mapping is by the job's position.

    An axis is logarithmic if that is asked for or, by default, if its values crowd at its low end;
    but never unless all of them are positive. A metric that is NaN is left out.
    """
    jobs = [job for job, value in metric.items() if value == value and job in parameter]
    if not jobs:
        return None
    values, texts = [metric[job] for job in jobs], [parameter[job] for job in jobs]
    x_axis, x_of = _parameter_axis(set(texts), log_x)
    y_axis = _number_axis(values, log_y)
    xs, ys = [x_of[text] for text in texts], _places(values, y_axis)
    names, series = [""], [0] * len(jobs)
    if colours:
        own = [colours.get(job, "") for job in jobs]
        names = _in_order(set(own))
        series = list(map({name: at for at, name in enumerate(names)}.__getitem__, own))

    lowest, highest = values.index(min(values)), values.index(max(values))
    kept: Iterable[int] = range(len(jobs))
    if len(jobs) > MOST_POINTS:
        cells = zip(series, _cells(xs, x_axis, _GRID[0]), _cells(ys, y_axis, _GRID[1]), strict=True)
        kept = sorted({lowest, highest, *dict(zip(cells, kept, strict=True)).values()})
    points = [Point(jobs[at], xs[at], ys[at], series[at]) for at in kept]
    columns = xs if len(x_of) <= _MOST_MEANS else _cells(xs, x_axis, _MOST_MEANS)
    means = _means(len(names), zip(series, columns, strict=True), xs, values, y_axis)
    return Plot(x_axis, y_axis, names, points, means, len(jobs), jobs[lowest], jobs[highest])


def _parameter_axis(texts: set[str], is_log: bool | None) -> tuple[Axis, dict[str, float]]:
    """Return the axis, and the place of each spelling on it."""
    numbers = _as_numbers(texts)
    if numbers is None:
        names = sorted(texts)
        places = {name: float(at) for at, name in enumerate(names)}
        return Axis(0, len(names) - 1, False, names), places
    values = list(numbers.values())
    axis = _number_axis(values, is_log)
    return axis, dict(zip(numbers, _places(values, axis), strict=True))


def _as_numbers(texts: set[str]) -> dict[str, float] | None:
    """None unless each spells a number of its own. The versions 3.1 and 3.10 do not."""
    numbers = {}
    for text in texts:
        number = read_number(text) if len(text) < _LONGEST_NUMBER else None
        if number is None or abs(number) > _LARGEST:
            return None
        numbers[text] = float(number)
    return numbers if len(set(numbers.values())) == len(texts) else None


def _in_order(texts: set[str]) -> list[str]:
    numbers = _as_numbers(texts)
    return sorted(numbers, key=numbers.__getitem__) if numbers else sorted(texts)


def _number_axis(values: list[float], is_log: bool | None) -> Axis:
    low, high = min(values), max(values)
    if is_log is None:
        is_log = 0 < 100 * low <= high and median(values) <= high / 10
    if is_log and low > 0:
        return Axis(math.log10(low), math.log10(high), True)
    return Axis(low, high, False)


def _places(values: list[float], axis: Axis) -> list[float]:
    return list(map(math.log10, values)) if axis.is_log else values


def _cells(places: list[float], axis: Axis, count: int) -> list[float]:
    low, size = axis.low, (axis.high - axis.low) / (count - 1) or 1
    return [(place - low) // size for place in places]


def _means(
    series_count: int,
    groups: Iterable[tuple[int, float]],
    xs: list[float],
    values: list[float],
    y_axis: Axis,
) -> list[list[tuple[float, float]]]:
    members = defaultdict(list)
    for at, group in enumerate(groups):
        members[group].append(at)
    lines: list[list[tuple[float, float]]] = [[] for _ in range(series_count)]
    for (series, _), own in sorted(members.items()):
        x, mean = (sum(map(column.__getitem__, own)) / len(own) for column in (xs, values))
        lines[series].append((x, _places([mean], y_axis)[0]))
    return lines
