"""Collects the metrics that Prometheus scrapes. docs/monitoring.md describes each."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import runner_row
from torc.model.errors import BrokerError
from torc.model.records import Limit, Runner, Workflow
from torc.model.resources import MIB
from torc.model.states import JobStatus
from torc.services.broker import without_retries
from torc.services.fleet.routing import Overview, Route

_ENDINGS = (JobStatus.COMPLETED, JobStatus.FAILED, JobStatus.TERMINATED, JobStatus.CANCELED)
_RUNNER_STATES = ("busy", "idle", "draining", "benched", "silent")
_RESOURCES = {"cpus": ("cpus", 1), "gpus": ("gpus", 1), "memory_bytes": ("memory_mib", MIB)}


class Metrics(Collector):
    """Reads the namespace anew at each scrape."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lock = threading.Lock()
        self._seen: dict[int, Mapping[JobStatus, int]] | None = None
        self._ended: Counter[JobStatus] = Counter()

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics; without the broker only `torc_broker_up`, as stale ones mislead."""
        try:
            with self._lock, without_retries(self._backend.store):
                overview, limits = self._backend.overview(), self._backend.client.limits()
                ended = self._count_endings(overview.workflows)
            found = [ended, *_jobs(overview), *_runners(overview.runners), *_limits(limits)]
        except BrokerError:
            found = []
        yield GaugeMetricFamily("torc_broker_up", "Whether the broker answers.", int(bool(found)))
        yield from found

    def _count_endings(self, workflows: list[Workflow]) -> Metric:
        """Count the jobs that have ended. A workflow's counts may fall, but a counter may not."""
        for workflow in workflows if self._seen is not None else ():
            before = (self._seen or {}).get(workflow.id, {})
            for status in _ENDINGS:
                self._ended[status] += max(workflow.counts[status] - before.get(status, 0), 0)
        self._seen = {workflow.id: workflow.counts for workflow in workflows}
        family = CounterMetricFamily(
            "torc_jobs_finished", "Jobs that have ended since the first scrape.", labels=["status"]
        )
        for status in _ENDINGS:
            family.add_metric([status], self._ended[status])
        return family


def _gauge(name: str, text: str, keys: str, values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"torc_{name}", text, labels=keys.split())
    for labels, value in values.items():
        family.add_metric(labels, value)
    return family


def _jobs(overview: Overview) -> Iterable[Metric]:
    # The unlabeled set is always there, so that an autoscaler reads zero and not nothing.
    routes = {(",".join(route.labels),): route for route in [Route(()), *overview.routes]}
    for name, field, text in (
        ("ready_jobs", "ready", "Jobs that are ready to run."),
        ("unserved_jobs", "unserved", "Ready jobs whose labels no active runner has."),
        ("stranded_jobs", "stranded", "Ready jobs that no runner or pending allocation fits."),
        ("oldest_ready_job_age_seconds", "oldest_seconds", "No ready job has waited longer."),
    ):
        values = {labels: getattr(route, field) for labels, route in routes.items()}
        yield _gauge(name, text, "labels", values)
    workflows = overview.workflows
    counts = {(str(each),): sum(one.counts[each] for one in workflows) for each in JobStatus}
    yield _gauge("jobs", "Stored jobs.", "status", counts)
    complete = sum(workflow.is_complete for workflow in workflows)
    by_state = {("open",): len(workflows) - complete, ("complete",): complete}
    yield _gauge("workflows", "Stored workflows.", "state", by_state)


def _runners(runners: list[Runner]) -> Iterable[Metric]:
    rows = [(",".join(runner.offer.labels), runner_row(runner)) for runner in runners]
    label_sets = {"", *(labels for labels, _ in rows)}
    counts: Counter[tuple[str, ...]] = Counter(
        {(labels, state): 0 for labels in label_sets for state in _RUNNER_STATES}
    )
    counts.update((labels, row["state"]) for labels, row in rows)
    yield _gauge("runners", "Active runners.", "labels state", counts)
    for resource, (key, unit) in _RESOURCES.items():
        used: Counter[tuple[str, ...]] = Counter({("",): 0})
        offered = used.copy()
        for labels, row in rows:
            taken, total = row[key]
            if total is not None:
                used[labels,] += taken * unit
                offered[labels,] += total * unit
        yield _gauge(f"used_{resource}", "What running jobs asked for.", "labels", used)
        yield _gauge(f"offered_{resource}", "What active runners offer.", "labels", offered)


def _limits(limits: list[Limit]) -> Iterable[Metric]:
    yield _gauge("limit_size", "A counted limit.", "name", {(x.name,): x.total for x in limits})
    yield _gauge("limit_used", "What jobs hold of it.", "name", {(x.name,): x.used for x in limits})
