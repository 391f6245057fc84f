"""Compares the tests of two workflows, such as two nights' regressions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from msgspec import Struct

from torc.model.attempts import Measures
from torc.model.errors import InvalidInput
from torc.model.failures import failure_message, signature_of
from torc.model.records import Job, Workflow
from torc.model.states import FAILURES, JobStatus
from torc.model.value import Value
from torc.services.checks import several
from torc.services.triage.failures import NO_RESULT
from torc.services.triage.verdicts import verdicts
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store
from torc.util.garbage import no_collection

ChangeKind = Literal[
    "newly_failing",
    "failing_differently",
    "still_failing",
    "newly_passing",
    "flaky",
    "slower",
    "not_run",
]


class OutcomeCounts(Struct, frozen=True, gc=False):
    """How the jobs of one test ended in one workflow. All are 0 if it has no such test."""

    passed: int
    failed: int
    not_run: int
    flaky: int
    """Of those that passed, the ones that needed a retry."""
    seconds: float | None
    """The median time of those that passed."""


class Change(Value, frozen=True):
    """One finding about a test: a job, or all the jobs that differ only in their seeds."""

    kind: ChangeKind
    test: str
    before: OutcomeCounts
    after: OutcomeCounts
    job_ids: list[int]
    """The jobs to look at. For `newly_passing` and `not_run`, they are the earlier workflow's."""
    message: str | None
    """Why the first of them failed, if it did."""
    seeds_differ: bool
    """Whether the two workflows ran the test with other seeds, so that chance may be the cause."""


class _Run(Struct, gc=False):
    """What a comparison keeps of one job."""

    id: int
    status: JobStatus
    seeds: tuple[str, ...]
    is_flaky: bool
    seconds: float | None = None
    signature: str | None = None
    message: str | None = None


def compare(
    store: Store,
    before_id: int,
    after_id: int,
    *,
    seed_parameters: Iterable[str] = (),
    slower_by: float = 2,
    min_slowdown_seconds: float = 5,
) -> list[Change]:
    """List the tests that newly fail, still fail, newly pass, are flaky, slower or no longer run.

    Jobs are matched by name. Those that differ only in `random:N` parameters, or in
    `seed_parameters`, count as one test. A test is slower if its median time has grown both by the
    factor `slower_by` and by `min_slowdown_seconds`.
    """
    if not slower_by > 1:
        raise InvalidInput(f"the factor for slower tests must be more than 1, not {slower_by}")
    if not min_slowdown_seconds >= 0:
        raise InvalidInput(f"the least slowdown must be 0 or more, not {min_slowdown_seconds}")
    workflows = get_workflow(store, before_id), get_workflow(store, after_id)
    seeds = _seed_names(store, workflows, set(several(seed_parameters)))
    with no_collection():
        before, after = (_tests(store, workflow, seeds) for workflow in workflows)
        changes = []
        for test in after | before:
            old, new = before.get(test, []), after.get(test, [])
            for kind, runs in _findings(old, new, slower_by, min_slowdown_seconds):
                differ = bool(old and new) and {r.seeds for r in old} != {r.seeds for r in new}
                ids, message = [run.id for run in runs], runs[0].message
                changes.append(
                    Change(
                        kind, test, _count_outcomes(old), _count_outcomes(new), ids, message, differ
                    )
                )
    order = {kind: place for place, kind in enumerate(get_args(ChangeKind))}
    return sorted(changes, key=lambda change: order[change.kind])


def _seed_names(store: Store, workflows: tuple[Workflow, Workflow], given: set[str]) -> list[str]:
    for name in given:
        profiles = (p for each in workflows for p in store.jobs.profiles(each.id).values())
        if not any(name in profile.parameter_names for profile in profiles):
            raise InvalidInput(f"no job of either workflow has a parameter {name!r}")
    drawn = {workflow.settings.random_seeds for workflow in workflows}
    if len(drawn) == 1:  # With the same seeds, each job has its own counterpart.
        return sorted(given)
    return sorted(given.union(*(each.parameters for each in drawn if each)))


def _tests(store: Store, workflow: Workflow, seed_names: list[str]) -> dict[str, list[_Run]]:
    templates = {
        index: sweep.name
        for sweep in (store.workflows.sweeps(workflow.id) if seed_names else ())
        for index in range(sweep.first, sweep.first + sweep.count)
    }
    tests: dict[str, list[_Run]] = defaultdict(list)
    for job, measures in verdicts(store, workflow.id):
        others = job.parameters if seed_names else {}
        seeds = {name: others.pop(name) for name in seed_names if name in others}
        if seeds and workflow.settings.driver:
            test = _cell_name(job, others)
        else:
            test = _test_name(job, templates.get(job.index), seeds, others) if seeds else job.name
        tests[test].append(_run(job, measures, tuple(seeds.values())))
    return tests


def _cell_name(job: Job, others: dict[str, str]) -> str:
    """Name a cell of a DV Flow matrix by its values, in place of the indexes in its job's name."""
    values = (f"{name}={value}" for name, value in others.items())
    return " ".join([re.sub(r"(_[0-9]+)+(?=[.#]|$)", "", job.name), *values])


def _test_name(
    job: Job, template: str | None, seeds: dict[str, str], others: dict[str, str]
) -> str:
    """Name a job without its seeds, as in `alu_{seed}`.

    If its name does not show them, as in `torc exec`, its command stands for it.
    """
    if template and all(f"{{{name}" in template for name in seeds):
        text = template
        for name, value in others.items():
            field = f"{{{name}}}"
            text = text.replace(field, value) if field in template else f"{text} {name}={value}"
        return text
    for text in (job.name, job.command):
        if all(seed in text for seed in seeds.values()):
            fields = {seed: f"{{{name}}}" for name, seed in seeds.items()}
            return "".join(fields.get(part, part) for part in re.split("([0-9]+)", text))
    return job.name


def _run(job: Job, measures: Measures | None, seeds: tuple[str, ...]) -> _Run:
    run = _Run(job.id, job.status, seeds, job.is_flaky)
    if job.status in FAILURES:
        run.message = failure_message(measures) if measures else NO_RESULT
        run.signature = signature_of(run.message)
    elif measures:
        run.seconds = measures.exec_seconds
    return run


def _findings(
    old: list[_Run], new: list[_Run], slower_by: float, min_slowdown: float
) -> Iterator[tuple[ChangeKind, list[_Run]]]:
    failed_before, failed = [r for r in old if r.signature], [r for r in new if r.signature]
    if failed and not failed_before:
        yield "newly_failing", failed
    elif failed:
        known = {run.signature for run in failed_before}
        unknown = [run for run in failed if run.signature not in known]
        yield ("failing_differently", unknown) if unknown else ("still_failing", failed)
    elif new and all(run.status is JobStatus.COMPLETED for run in new):
        if failed_before:
            yield "newly_passing", failed_before
    elif ran := failed_before or [run for run in old if run.status is JobStatus.COMPLETED]:
        yield "not_run", ran
    if flaky := [run for run in new if run.is_flaky]:
        yield "flaky", flaky
    now = _median_seconds(new) or 0
    was = _median_seconds(old) if now >= min_slowdown else None
    if was is not None and now > was and now >= max(was * slower_by, was + min_slowdown):
        yield "slower", [run for run in new if (run.seconds or 0) >= now]


def _median_seconds(runs: list[_Run]) -> float | None:
    times = sorted([run.seconds for run in runs if run.seconds is not None])
    return (times[len(times) // 2] + times[(len(times) - 1) // 2]) / 2 if times else None


def _count_outcomes(runs: list[_Run]) -> OutcomeCounts:
    passed = sum(run.status is JobStatus.COMPLETED for run in runs)
    failed = sum(run.status in FAILURES for run in runs)
    flaky = sum(run.is_flaky for run in runs)
    return OutcomeCounts(passed, failed, len(runs) - passed - failed, flaky, _median_seconds(runs))
