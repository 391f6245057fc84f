"""Works out what an edited spec changes in a workflow, and makes that a revision."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from msgspec.structs import replace

from torc.model.errors import Conflict
from torc.model.graph import DEFAULT_PROFILE, NO_DETAILS, JobColumns, JobGraph, JobProfile, Sweep
from torc.model.states import JobStatus
from torc.model.workflow import Action, File, ResourceMonitor, UserData, WorkflowSettings
from torc.services.checks import as_stored
from torc.services.edits import reasons as why
from torc.services.edits.matching import Matches, match_jobs
from torc.services.edits.tables import Places, Tables
from torc.services.reruns.spawns import Spawns
from torc.spec.jobs import link_jobs, linked_in
from torc.spec.names import Sets
from torc.store import Store
from torc.store.jobs.inheritance import inherit
from torc.store.jobs.revised import Definition
from torc.store.workflows.creation import SETTINGS, SWEEPS
from torc.store.workflows.revisions import Revision
from torc.store.workflows.spec_rows import SPEC_ROWS, as_ranges
from torc.util.garbage import no_collection

_NOT_FROM_THE_SPEC = ("user", "submission_dir", "folder", "run_flags", "is_archived")


@dataclass
class Differences:
    """What an edit does to a workflow's jobs, each by its index."""

    reasons: dict[int, str] = field(default_factory=dict)
    """Why each new or changed job is to run."""
    added: dict[int, str] = field(default_factory=dict)
    removed: dict[int, str] = field(default_factory=dict)
    spawns: Spawns | None = None
    actions: dict[int, Action] = field(default_factory=dict)
    """The edited workflow's, by position."""
    graph: JobGraph | None = None
    """The edited workflow, with a gap for each deleted job or row."""


@no_collection()
def revise(store: Store, revision: Revision, spec: JobGraph) -> Differences:
    """Make a revision that turns a workflow into a spec's, and return what that does to its jobs.

    Jobs that were spawned or added by hand stay, with the rows that they use.
    """
    old = revision.workflow.settings
    spec, spec_rows = linked_in(spec, old.folder_path), revision.spec_rows()
    matches = match_jobs(store, revision, spec.jobs.names, spec_rows)
    tables = Tables(store, revision, spec, spec_rows, matches.places)
    tables.drop_unused(matches.others.values())
    graph = JobGraph(
        _settings(old, spec),
        _all_jobs(revision, spec.jobs, matches, tables),
        files=tables.files.as_list(File("", "")),
        user_data=tables.user_data.as_list(UserData("", data=False)),
    )
    if matches.others:
        link_jobs(graph.jobs, Sets(), graph.files, folder=old.folder_path)

    found = Differences({}, {}, matches.removed, matches.spawns, tables.actions.values, graph)
    revision.jobs.removed = set(matches.removed)
    reasons = dict.fromkeys(revision.jobs.rewire(graph.jobs), why.DEPENDENCIES)
    moved = {at: graph.files[at] for at in tables.moved_files}
    changed = {at: graph.user_data[at] for at in tables.changed_data}
    reasons |= why.users_of_changed(graph.jobs.details, moved, changed)
    tokens = why.Tokens(graph)
    keep_resources = cache(_resource_keeper(tables))
    for index, stored, job in _differing(revision, spec.jobs, matches, tables, graph.settings):
        if stored is None:
            found.added[index], reasons[index] = job.name, why.NEW
        else:
            if stored.details.lineage != job.details.lineage:
                raise Conflict(f"the workflow has a spawned job named {job.name!r}; rename yours")
            job = job._replace(profile=keep_resources(stored.profile, job.profile))
            compared = job
            if why.is_refilled(stored, job):
                if index in reasons:  # Because of a file or user data, which says more.
                    compared = why.with_texts_of(stored, job)
                elif tokens.fill(stored) == tokens.fill(job):  # Its result names the stored text.
                    compared = job = why.with_texts_of(stored, job)
            if reason := why.why_again(stored, old, compared, graph.settings):
                reasons[index] = reason
        if job != stored:
            revision.jobs.written[index] = job
    disabled = set(revision.states.indexes([JobStatus.DISABLED]))
    found.reasons = {index: reasons[index] for index in sorted(reasons.keys() - disabled)}

    revision.set_document(SETTINGS, graph.settings)
    revision.set_document(SWEEPS, list(_sweeps(spec.sweeps, matches.places)))
    revision.set_document(SPEC_ROWS, tables.stage(matches.places))
    return found


def _settings(old: WorkflowSettings, spec: JobGraph) -> WorkflowSettings:
    kept, file = {name: getattr(old, name) for name in _NOT_FROM_THE_SPEC}, spec.spec_file
    was_unmonitored = old.spec_file and old.spec_file.is_unmonitored
    if was_unmonitored and spec.settings.resource_monitor == ResourceMonitor():
        kept["resource_monitor"] = old.resource_monitor
        file = file and replace(file, is_unmonitored=True)
    return as_stored(replace(spec.settings, spec_file=file, **kept), "workflow")


def _all_jobs(revision: Revision, spec: JobColumns, matches: Matches, tables: Tables) -> JobColumns:
    """Put the spec's jobs and the others at their indexes, with all that linking them needs."""
    places = matches.places
    size = max(revision.jobs.size, max(places.all, default=-1) + 1)

    def placed(values: Iterable[Any], gap: Any) -> list[Any]:
        column = [gap] * size
        deque(map(column.__setitem__, places.all, values), maxlen=0)
        return column

    upstreams = map(places.of, spec.dependencies) if places.has_moves else spec.dependencies
    jobs = JobColumns(
        names=placed(spec.names, ""),
        profiles=placed(spec.profiles, DEFAULT_PROFILE),
        details=placed(tables.placed(spec.details), NO_DETAILS),
        dependencies=placed(upstreams, ()),
    )
    if matches.others:
        stored, removed = revision.jobs.dependencies, matches.removed.keys()
        inherited = inherit(stored, removed, lambda job: True) if removed else {}
        remaining: dict[int, tuple[int, ...]] = {}
        for index, job in matches.others.items():
            upstream = inherited.get(index) or stored.upstream(index)
            if id(upstream) not in remaining:
                remaining[id(upstream)] = tuple(each for each in upstream if each not in removed)
            jobs.names[index], jobs.dependencies[index] = job.name, remaining[id(upstream)]
            jobs.profiles[index], jobs.details[index] = job.profile, job.details
    return jobs


def _differing(
    revision: Revision,
    spec: JobColumns,
    matches: Matches,
    tables: Tables,
    settings: WorkflowSettings,
) -> Iterator[tuple[int, Definition | None, Definition]]:
    """Yield each job that may have changed: its index, what is stored, and what is wanted."""
    yield from revision.jobs.differing(
        spec,
        matches.places.all,
        lambda start, stop: tables.placed(spec.details_of(start, stop)),
        all_differ=why.affects_every_job(revision.workflow.settings, settings),
    )
    requirements = {each.name: each for each in tables.requirements.values.values()}

    @cache
    def updated(profile: JobProfile) -> JobProfile:
        requirement = requirements.get(profile.requirement.name, profile.requirement)
        return profile if profile.tag else replace(profile, requirement=requirement)

    for index, job in matches.others.items():
        yield index, job, job._replace(profile=updated(job.profile))


def _resource_keeper(tables: Tables) -> Callable[[JobProfile, JobProfile], JobProfile]:
    """What a cluster or a recovery has given a job stays, until the spec asks otherwise."""
    unchanged = set(tables.requirements.stored.values())

    def keep(stored: JobProfile, wanted: JobProfile) -> JobProfile:
        if wanted.tag:
            is_same = (stored.tag, stored.labels) == (wanted.tag, wanted.labels)
        else:
            needs = wanted.requirement
            is_same = (
                not stored.tag and needs in unchanged and needs.name == stored.requirement.name
            )
        if not is_same:
            return wanted
        return replace(wanted, requirement=stored.requirement, placement=stored.placement)

    return keep


def _sweeps(sweeps: list[Sweep], places: Places) -> Iterator[Sweep]:
    """A sweep that has grown lies in several ranges."""
    for sweep in sweeps:
        for first, last in as_ranges(places.all[sweep.first : sweep.first + sweep.count]):
            yield replace(sweep, first=first, count=last - first + 1)
