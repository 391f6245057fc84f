"""Serves the plot of one of a workflow's metrics against one of its parameters."""

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import Document, OneWorkflow
from torc.services.jobs.reading import jobs_at
from torc.services.results.columns import Columns
from torc.services.results.plot import MOST_SERIES, Axis, plot_results

_MOST_NAMES = 200
_MOST_CATEGORIES_NAMED = 40


class Choice(OneWorkflow):
    """A request for a plot. A name that no completed job has stands for the first one."""

    x: str = ""
    y: str = ""
    by: str = ""
    """The parameter that gives the colours, if any."""
    log_x: bool | None = None
    log_y: bool | None = None


def results(backend: Backend, query: Choice) -> Document:
    """Return what can be plotted, and the chosen plot."""
    columns = backend.result_columns(backend.client.workflow(query.id))
    parameters, metrics = columns.parameter_names, columns.metric_names
    names: Document = {"parameters": parameters[:_MOST_NAMES], "metrics": metrics[:_MOST_NAMES]}
    if not (parameters and metrics):
        return names
    y = query.y if query.y in metrics else metrics[0]
    metric = columns.metric(y)
    x = query.x if query.x in parameters else _first_varied(columns, metric)
    parameter, colours = columns.parameter(x), columns.parameter(query.by)
    has_colours = 0 < len(set(colours.values())) <= MOST_SERIES
    chosen = {"x": x, "y": y, "by": query.by if colours else "", "has_colours": has_colours}
    plot = plot_results(
        parameter, metric, colours if has_colours else None, query.log_x, query.log_y
    )
    if plot is None:
        return names | chosen
    found = jobs_at(backend.store, query.id, [point.job for point in plot.points])
    jobs = {job.index: job for job in found}
    extremes = {"lowest": plot.lowest, "highest": plot.highest}
    drawn = {
        "axes": {"x": _axis(plot.x), "y": _axis(plot.y)},
        "series": plot.series,
        "means": plot.means,
        "points": [
            (across, up, series, jobs[at].id, jobs[at].name, parameter[at], metric[at])
            for at, across, up, series in plot.points
            if at in jobs
        ],
        "extremes": [
            {"which": which, "value": metric[at]}
            | {"id": jobs[at].id, "name": jobs[at].name, "parameters": jobs[at].parameters}
            for which, at in extremes.items()
            if at in jobs
        ],
        "jobs": plot.jobs,
    }
    return names | chosen | {"plot": drawn}


def _first_varied(columns: Columns, metric: dict[int, float]) -> str:
    """Choose a parameter that differs among the jobs which have the metric."""
    for name in columns.parameter_names[:_MOST_NAMES]:
        column = columns.parameter(name)
        values = (column[job] for job in metric if job in column)
        first = next(values, None)
        if any(value != first for value in values):
            return name
    return columns.parameter_names[0]


def _axis(axis: Axis) -> Document:
    """Of many categories, only some are named."""
    named = None
    if axis.categories is not None:
        step = -(-len(axis.categories) // _MOST_CATEGORIES_NAMED)
        named = [(at, axis.categories[at]) for at in range(0, len(axis.categories), step)]
    return axis._asdict() | {"categories": named}
