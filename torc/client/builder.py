"""Builds a workflow's graph in Python, without a spec."""

import math
import os
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, Literal, TypedDict, Unpack

from msgspec.structs import replace

from torc.model.errors import InvalidInput, suggestion
from torc.model.graph import (
    DEFAULT_PROFILE,
    MAX_JOBS,
    NO_DETAILS,
    JobColumns,
    JobDetails,
    JobGraph,
    JobProfile,
)
from torc.model.resources import DEFAULT_REQUIREMENT, Requirement
from torc.model.units import parse_duration, parse_memory
from torc.model.workflow import FailureHandler, File, RetryRule, WorkflowSettings
from torc.services.checks import check_job, checked_labels, several, whole
from torc.services.jobs.adding import imply_dependencies
from torc.services.plain_json import plain_json
from torc.spec.fields import environment

Paths = Iterable[str | os.PathLike[str]]


class JobOptions(TypedDict, total=False):
    """What jobs tend to have in common. Sizes and times are written as in a spec."""

    labels: Iterable[str]
    cpus: int
    memory: str
    """If it is given, it is enforced."""
    gpus: int
    nodes: int
    runtime: str
    """How long the job is expected to take. It is not stopped for taking longer."""
    timeout: str
    limits: Mapping[str, int]
    retries: int
    """Runs after the first, whatever the exit code."""
    cancel_on_blocking_job_failure: bool
    on_runner_lost: Literal["requeue", "hold"]


class WorkflowBuilder:
    """A workflow that has not been created yet. Pass it to `Client.create`."""

    def __init__(
        self,
        name: str,
        *,
        description: str | None = None,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        if not name.strip():
            raise InvalidInput("a workflow needs a name")
        self.settings = WorkflowSettings(
            name=name,
            description=description,
            project=project,
            metadata=plain_json(dict(metadata), "metadata") if metadata else None,
            env=dict(environment(env or {})),
        )
        self._jobs = JobColumns()
        self._indexes: dict[str, int] = {}
        self._files: dict[str, int] = {}
        self._profiles: dict[JobProfile, JobProfile] = {}
        self._requirements: dict[Requirement, Requirement] = {}
        self._handlers: dict[str, FailureHandler] = {}
        # Neighbouring jobs mostly repeat these, and checking them is most of the cost of a job.
        self._last_options: tuple[JobOptions, JobProfile] = ({}, DEFAULT_PROFILE)
        self._last_dependencies: tuple[Iterable[str], tuple[int, ...]] = ((), ())

    def __len__(self) -> int:
        return len(self._jobs)

    def add(
        self,
        name: str,
        command: str,
        *,
        depends_on: Iterable[str] = (),
        priority: int = 0,
        env: Mapping[str, str] | None = None,
        workdir: str | os.PathLike[str] | None = None,
        inputs: Paths = (),
        outputs: Paths = (),
        **options: Unpack[JobOptions],
    ) -> str:
        """Add a job and return its name, for the `depends_on` of later jobs.

        A job also waits for the jobs that have one of its `inputs` among their `outputs`.
        """
        try:
            check_job(name, command, priority)
            if name in self._indexes:
                raise InvalidInput("the workflow already has a job of this name")
            if len(self._indexes) >= MAX_JOBS:
                raise InvalidInput(f"a workflow holds at most {MAX_JOBS:,} jobs")
            dependencies = self._dependencies(depends_on) if depends_on else ()
            profile = self._profile(options) if options else DEFAULT_PROFILE
            details = NO_DETAILS
            if env or workdir or inputs or outputs:
                details = JobDetails(
                    env=environment(env or {}),
                    workdir=os.fspath(workdir) if workdir else None,
                    input_files=self._file_indexes(inputs),
                    output_files=self._file_indexes(outputs),
                )
        except InvalidInput as error:
            raise InvalidInput(f"job {name!r}: {error}") from None
        self._indexes[name] = self._jobs.add(
            name, command, profile, priority=priority, details=details, dependencies=dependencies
        )
        return name

    def graph(self) -> JobGraph:
        jobs = JobColumns(**{name: column.copy() for name, column in vars(self._jobs).items()})
        if self._files:
            imply_dependencies(jobs)
        return JobGraph(
            self.settings,
            jobs,
            files=[File(name=path, path=path) for path in self._files],
            requirements=list(self._requirements.values()),
            failure_handlers=list(self._handlers.values()),
        )

    def _dependencies(self, names: Iterable[str]) -> tuple[int, ...]:
        last_names, indexes = self._last_dependencies
        if names is last_names or names == last_names:
            return indexes
        listed = several(names)
        try:
            indexes = tuple(sorted({self._indexes[name] for name in listed}))
        except KeyError as error:
            unknown = str(error.args[0])
            hint = suggestion(unknown, self._indexes)
            raise InvalidInput(f"no job named {unknown!r} has been added{hint}") from None
        self._last_dependencies = (names if type(names) is tuple else listed, indexes)
        return indexes

    def _file_indexes(self, paths: Paths) -> tuple[int, ...]:
        files = self._files
        normal = (os.path.normpath(path) for path in several(paths))
        return tuple(sorted({files.setdefault(path, len(files)) for path in normal}))

    def _profile(self, options: JobOptions) -> JobProfile:
        if options == self._last_options[0]:
            return self._last_options[1]
        for key in options.keys() - JobOptions.__optional_keys__:
            raise InvalidInput(f"no option {key!r}{suggestion(key, JobOptions.__optional_keys__)}")
        if options.get("on_runner_lost", "hold") not in ("requeue", "hold"):
            raise InvalidInput("on_runner_lost is 'requeue' or 'hold'")
        if "labels" in options:
            options["labels"] = several(options["labels"])
        limits = options.get("limits", {}).items()
        profile = JobProfile(
            labels=checked_labels(options.get("labels", ())),
            requirement=self._requirement(options),
            limits=tuple(sorted((name, whole(name, amount, 1)) for name, amount in limits)),
            timeout_seconds=parse_duration(options["timeout"]) if "timeout" in options else None,
            failure_handler=self._handler(whole("retries", options.get("retries", 0), 0)),
            cancel_on_blocking_job_failure=bool(
                options.get("cancel_on_blocking_job_failure", True)
            ),
            on_runner_lost=options.get("on_runner_lost", "requeue"),
        )
        profile = self._profiles.setdefault(profile, profile)
        if "limits" in options:
            options["limits"] = copy(options["limits"])
        self._last_options = (options, profile)
        return profile

    def _requirement(self, options: JobOptions) -> Requirement:
        if not options.keys() & {"cpus", "memory", "gpus", "nodes", "runtime"}:
            return DEFAULT_REQUIREMENT
        needs = Requirement(
            name="",
            num_cpus=whole("cpus", options.get("cpus", 1), 1),
            num_gpus=whole("gpus", options.get("gpus", 0), 0),
            num_nodes=whole("nodes", options.get("nodes", 1), 1),
            memory_bytes=parse_memory(options.get("memory", "1m")),
            runtime_seconds=math.ceil(parse_duration(options.get("runtime", "1h"))),
        )
        named = replace(needs, name=f"needs_{len(self._requirements) + 1}")
        return self._requirements.setdefault(needs, named)

    def _handler(self, retries: int) -> str | None:
        if not retries:
            return None
        name = f"retry_{retries}"
        rule = RetryRule(match_all_exit_codes=True, max_retries=retries)
        self._handlers[name] = FailureHandler(name, (rule,))
        return name
