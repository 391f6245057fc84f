"""Turns a decoded export into a graph and its results."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from torc.model.attempts import Measures
from torc.model.calls import Call, Function
from torc.model.errors import InvalidInput
from torc.model.graph import JobColumns, JobGraph, JobProfile
from torc.model.metrics import checked_metrics
from torc.model.records import Result
from torc.model.resources import DEFAULT_REQUIREMENT, Requirement, checked_gpus
from torc.model.units import parse_duration, parse_memory
from torc.model.workflow import (
    Action,
    FailureHandler,
    File,
    SlurmScheduler,
    UserData,
    WorkflowSettings,
)
from torc.services.exports.format import (
    Export,
    ExportedJob,
    ExportedRequirement,
    ExportedResult,
    Record,
    without_nulls,
)
from torc.spec.fields import environment
from torc.spec.jobs import job_columns
from torc.spec.names import NameIndex, Sets
from torc.spec.new_jobs import as_block, errors_by_name, link_ids
from torc.spec.profiles import Profiles
from torc.spec.records import Records
from torc.store.workflows.edit_times import Edited

T = TypeVar("T")


class _Table(dict[int, int]):
    """The position of each id."""

    def __init__(self, noun: str, ids: Iterable[Any]) -> None:
        listed = msgspec.convert(list(ids), list[int])
        super().__init__(zip(listed, range(len(listed)), strict=True))
        self._noun = noun
        if len(self) < len(listed):
            raise InvalidInput(
                f"the export has two of {noun} {Counter(listed).most_common()[0][0]}"
            )

    def __missing__(self, row_id: int) -> int:
        raise InvalidInput(f"the export refers to {self._noun} {row_id}, but does not hold it")

    def positions(self, ids: Iterable[int]) -> tuple[int, ...]:
        """Return the sorted positions of the rows that have these ids."""
        return tuple(sorted({self[row_id] for row_id in ids})) if ids else ()


def _rows(noun: str, records: list[Record], read: Callable[[Record], T]) -> tuple[_Table, list[T]]:
    try:
        return _Table(noun, (record.get("id") for record in records)), list(map(read, records))
    except msgspec.ValidationError as error:
        raise InvalidInput(f"a {noun} of the export is not valid: {error}") from None


def _as(kind: type[T]) -> Callable[[Record], T]:
    return lambda record: msgspec.convert(record, kind)


class ExportReader:
    """Checks an export, in which things refer to each other by id, and gives them positions."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self._graph = graph = JobGraph(msgspec.convert(export.workflow, WorkflowSettings))
        self._jobs = _Table("job", (job.id for job in export.jobs))
        self._files, graph.files = _rows("file", export.files, _as(File))
        self._data, graph.user_data = _rows("user data record", export.user_data, _as(UserData))
        self._needs, graph.requirements = _rows(
            "resource requirement", export.resource_requirements, _requirement
        )
        self._handlers, graph.failure_handlers = _rows(
            "failure handler", export.failure_handlers, _as(FailureHandler)
        )
        self._schedulers, graph.schedulers = _rows(
            "scheduler", export.slurm_schedulers, _as(SlurmScheduler)
        )

    def graph(self, name: str | None) -> JobGraph:
        """Return the workflow, under another name if one is given."""
        export, graph = self._export, self._graph
        folder = graph.settings.submission_dir
        graph.settings = replace(
            graph.settings,
            name=name or graph.settings.name,
            env=dict(environment(graph.settings.env)),
            submission_dir=folder if folder and os.path.isdir(folder) else None,
        )
        graph.jobs = self._columns() if export.jobs else JobColumns()
        for taken, count in Counter(graph.jobs.names).most_common(1):
            if count > 1:
                raise InvalidInput(f"the export has {count} jobs named {taken!r}; rename them")
        graph.sweeps = [s for s in export.sweeps if 0 <= s.first <= len(graph.jobs) - s.count]
        for record in export.workflow_actions:
            ids = msgspec.convert(record.get("job_ids", ()), list[int])
            action = msgspec.convert(record | {"jobs": self._jobs.positions(ids)}, Action)
            graph.actions.append(action)
        return graph

    def position_of(self, kind: Edited, row_id: int) -> int:
        """Return the new position of an exported job, file or user data record."""
        return {"job": self._jobs, "file": self._files, "user_data": self._data}[kind][row_id]

    def results(self) -> Iterator[Result]:
        """Yield the exported results, each with its job's new position."""
        for number, text in enumerate(self._export.results):
            try:
                each = msgspec.convert(without_nulls(msgspec.json.decode(text)), ExportedResult)
            except msgspec.ValidationError as error:
                raise msgspec.ValidationError(f"{error}, in result {number + 1}") from None
            seconds, end = round(each.exec_time_minutes * 60, 6), _seconds(each.completion_time)
            measures = Measures(
                each.return_code,
                seconds,
                each.workdir,
                each.peak_memory_bytes,
                each.avg_memory_bytes,
                each.peak_cpu_percent,
                each.avg_cpu_percent,
                each.cause,
                each.output_tail,
                parameters=each.parameters or None,
                metrics=_metrics(each),
                digests=each.digests,
                value=each.value,
            )
            yield Result(
                job_id=0,
                workflow_id=0,
                index=self._jobs[each.job_id],
                number=number,
                run_id=each.run_id,
                attempt_id=each.attempt_id,
                status=each.status,
                outcome=each.outcome,
                runner_id=0,
                started_at=_seconds(each.start_time) if each.start_time else end - seconds,
                finished_at=end,
                measures=measures,
                requested=each.requested,
            )

    def _columns(self) -> JobColumns:
        graph, sets, inherited = self._graph, Sets(), self._graph.settings.env.items()
        jobs = [
            replace(job, env=dict(job.env.items() - inherited)) if job.env else job
            for job in self._export.jobs
        ]
        # The original lets requirements share a name, so here each also answers to its position.
        requirements = {each.name: each for each in graph.requirements}
        requirements |= {f"#{at}": each for at, each in enumerate(graph.requirements)}
        profiles = Profiles(
            requirements,
            {each.name: each for each in graph.failure_handlers},
            {each.name: each for each in graph.schedulers},
            [],
        )
        indexes = {
            "files": NameIndex("file", [each.name for each in graph.files], sets),
            "user_data": NameIndex("user data", [each.name for each in graph.user_data], sets),
        }
        records = Records(graph.files, graph.user_data, indexes, sets)
        with errors_by_name(jobs):
            block = as_block(jobs, self._look_up)
            index = NameIndex("job", block.column("name"), sets)
            # Tokens were filled when the workflow was first created.
            columns = job_columns([block], index, profiles, records, fills_tokens=False)
        columns.names = index.names
        link_ids(columns, jobs, self._look_up, sets)
        shared = cache(lambda profile: profile)
        for row, job in enumerate(jobs):
            if job.requirement or job.tag or job.timeout_seconds or job.shell:
                columns.profiles[row] = shared(_restored_profile(columns.profiles[row], job))
            if job.creates_workdir or job.lineage is not None:
                columns.details[row] = replace(
                    columns.details[row],
                    creates_workdir=job.creates_workdir,
                    lineage=job.lineage,
                    generation=job.generation,
                )
            if columns.details[row].has_records or job.same_inputs_as is not None:
                columns.details[row] = replace(
                    columns.details[row],
                    command_tokens=job.command_tokens,
                    script_tokens=job.script_tokens,
                    follows_writers=job.follows_writers,
                )
            if job.function is not None:
                profile = replace(columns.profiles[row], function=self._function(job))
                columns.profiles[row] = shared(profile)
                columns.details[row] = replace(columns.details[row], call=self._call(job))
            if job.same_dependencies_as is not None:
                like = self._earlier(job, row, "same_dependencies_as")
                columns.dependencies[row] = columns.dependencies[like]
            if job.same_inputs_as is not None:
                first = columns.details[self._earlier(job, row, "same_inputs_as")]
                columns.details[row] = replace(
                    columns.details[row],
                    input_files=first.input_files,
                    input_user_data=first.input_user_data,
                )
        return columns

    def _function(self, job: ExportedJob) -> Function:
        if job.function is None or job.function >= len(self._export.functions):
            raise InvalidInput(f"job {job.name!r} names a function that the export does not hold")
        return self._export.functions[job.function]

    def _call(self, job: ExportedJob) -> Call | None:
        given = job.call.inputs if job.call else ()
        inputs = (self._jobs[each] if isinstance(each, int) else each for each in given)
        return job.call and replace(job.call, inputs=tuple(inputs))

    def _earlier(self, job: ExportedJob, row: int, key: str) -> int:
        if (like := self._jobs[getattr(job, key)]) >= row:
            raise InvalidInput(f"job {job.name!r}: {key} must name an earlier job")
        return like

    def _look_up(self, table: str, ids: set[int]) -> Mapping[int, Any]:
        if table == "requirements":
            return {each: f"#{self._needs[each]}" for each in ids}
        if table == "failure_handlers":
            return {each: self._graph.failure_handlers[self._handlers[each]].name for each in ids}
        if table == "schedulers":
            return {each: self._graph.schedulers[self._schedulers[each]].name for each in ids}
        return {"jobs": self._jobs, "files": self._files, "user_data": self._data}[table]


def _restored_profile(profile: JobProfile, job: ExportedJob) -> JobProfile:
    """Add what an export holds in the form in which it was stored, and no spec can say."""
    requirement = profile.requirement
    if job.requirement or job.tag:
        requirement = _requirement(job.requirement) if job.requirement else DEFAULT_REQUIREMENT
    return replace(
        profile,
        requirement=requirement,
        tag=job.tag or profile.tag,
        timeout_seconds=profile.timeout_seconds or job.timeout_seconds,
        shell=job.shell,
    )


def _requirement(record: Mapping[str, Any]) -> Requirement:
    needs = msgspec.convert(record, ExportedRequirement)
    return Requirement(
        name=needs.name,
        num_cpus=needs.num_cpus,
        memory_bytes=parse_memory(needs.memory),
        num_gpus=checked_gpus(needs.num_gpus),
        num_nodes=needs.num_nodes,
        runtime_seconds=math.ceil(parse_duration(needs.runtime)),
        limits=tuple(sorted(needs.limits.items())),
    )


def _metrics(result: ExportedResult) -> str | None:
    try:
        return checked_metrics(result.metrics) if result.metrics else None
    except InvalidInput as error:
        raise InvalidInput(f"the metrics of job {result.job_id} cannot be read: {error}") from None


def _seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InvalidInput(f"{text!r} in the export is not a time") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
