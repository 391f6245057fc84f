"""Builds a workflow's graph in Python, one job at a time."""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from torc.model.errors import InvalidInput, suggestion
from torc.model.graph import MAX_JOBS, MAX_PRIORITY, NO_DETAILS, JobColumns, JobGraph, JobProfile
from torc.model.resources import Requirement, checked_gpus
from torc.model.workflow import FailureHandler, RetryRule
from torc.parsing.conform import conform
from torc.parsing.errors import SpecError
from torc.services.checks import several, whole
from torc.services.plain_json import plain_json
from torc.spec import schema, sections
from torc.spec.build import Sections
from torc.spec.job_spec import FIELDS, JobSpec, check_required_text, job_spec
from torc.spec.jobs import DEPENDENCIES, job_details
from torc.spec.profiles import PROFILE_FIELDS
from torc.spec.records import has_tokens

log = logging.getLogger(__name__)

Paths = Iterable[str | os.PathLike[str]]

_AMOUNTS = ("cpus", "memory", "gpus", "nodes", "runtime")
_SHARED_OPTIONS = frozenset((*PROFILE_FIELDS, *_AMOUNTS, "retries"))
_OPTIONS = _SHARED_OPTIONS.union(FIELDS)


class WorkflowBuilder:
    """A workflow that has not been created yet. Pass it to `Client.create`."""

    def __init__(
        self,
        name: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        env: Mapping[str, object] | None = None,
        **keys: Any,
    ) -> None:
        """Begin a workflow. The options are the keys at the top of a spec, such as `files`."""
        check_required_text("name", name)
        for key in keys.keys() & {"jobs", "actions", "variables"}:
            raise InvalidInput(f"a builder does not take {key!r}; give `create` a spec")
        tree: dict[str, Any] = {
            "name": name,
            "jobs": [],
            "metadata": plain_json(dict(metadata), "metadata") if metadata else None,
            "env": _as_texts(env or {}),
        }
        self._warnings: list[str] = []
        self._sections = read = Sections(tree | keys, Path(), self._warnings)
        self._names, self._profiles, self._records = read.index, read.profiles, read.records
        self.settings = replace(read.settings, submission_dir=None)
        self._jobs = JobColumns(names=self._names.names)
        self._requirements: dict[Requirement, str] = {}
        self._by_options: dict[str, JobProfile] = {}
        # Neighbouring jobs mostly repeat these, and checking them is most of the cost of a job.
        self._last_options: dict[str, Any] = {}
        self._last_profile = self._profiles.read(JobSpec(name, ""))
        self._last_dependencies: tuple[Iterable[str], tuple[int, ...]] = ((), ())
        self._last_inputs: tuple[Paths, tuple[int, ...]] = ((), ())

    def __len__(self) -> int:
        return len(self._jobs)

    def add(
        self,
        name: str,
        command: str,
        *,
        depends_on: Iterable[str] = (),
        priority: int = 0,
        inputs: Paths = (),
        outputs: Paths = (),
        **options: Any,
    ) -> str:
        """Check a job, add it, and return its name for the `depends_on` of later jobs.

        The options are the fields of `JobSpec`. In place of a named requirement, a job may give
        `cpus`, `memory`, `gpus`, `nodes` and `runtime`, and in place of a handler, `retries`.
        It also waits for the jobs that have one of its `inputs` among their `outputs`.
        """
        try:
            check_required_text("name", name)
            check_required_text("command", command)
            if name in self._names.index_of:
                raise InvalidInput("the workflow already has a job of this name")
            if len(self._jobs.names) >= MAX_JOBS:
                raise InvalidInput(f"a workflow holds at most {MAX_JOBS:,} jobs")
            upstream = self._dependencies(depends_on) if depends_on else ()
            if type(priority) is not int or not 0 <= priority <= MAX_PRIORITY:
                priority = _take_own(name, command, {"priority": priority}).priority
            details, parameters = NO_DETAILS, None
            if options and not _SHARED_OPTIONS.issuperset(options):
                job = _take_own(name, command, options)
                details, parameters = job_details(job, self._records), job.parameters
                if job.depends_on_regexes:
                    found = self._names.select(DEPENDENCIES, (), job.depends_on_regexes)
                    upstream = self._records.sets.union([upstream, found])
            if options != self._last_options:
                self._read_profile(options)
            if "${" in command or has_tokens(details.invocation_script):
                command, details = self._records.fill_tokens(command, details)
            if inputs or outputs:
                details = replace(
                    details,
                    input_files=self._input_files(details.input_files, inputs),
                    output_files=self._records.with_paths(details.output_files, several(outputs)),
                )
        except InvalidInput as error:
            cause = error.cause if isinstance(error, SpecError) else error
            raise InvalidInput(f"job {name!r}: {cause}") from None
        profile = self._last_profile
        if parameters:
            profile = self._profiles.with_parameters(profile, tuple(parameters))
        self._names.index_of[name] = self._jobs.add(
            name,
            command,
            profile,
            priority=priority,
            details=details,
            dependencies=upstream,
        )
        return name

    def graph(self) -> JobGraph:
        """Return the workflow as it stands, with the dependencies that its files imply."""
        columns = {name: column.copy() for name, column in vars(self._jobs).items()}
        graph = self._sections.graph(JobColumns(**columns))
        graph.settings = self.settings
        for warning in dict.fromkeys(self._warnings):
            log.warning("%s", warning)
        return graph

    def _dependencies(self, names: Iterable[str]) -> tuple[int, ...]:
        last_names, indexes = self._last_dependencies
        if names is last_names or names == last_names:
            return indexes
        listed = several(names)
        indexes = self._names.select(DEPENDENCIES, listed, ())
        self._last_dependencies = (names if type(names) is tuple else listed, indexes)
        return indexes

    def _input_files(self, named: tuple[int, ...], paths: Paths) -> tuple[int, ...]:
        last_paths, indexes = self._last_inputs
        if paths is not last_paths and paths != last_paths:
            listed = several(paths)
            indexes = self._records.with_paths((), listed)
            self._last_inputs = (paths if type(paths) is tuple else listed, indexes)
        return self._records.sets.union([named, indexes])

    def _read_profile(self, options: dict[str, Any]) -> None:
        copied = {key: _copy(value) for key, value in options.items()}
        if (text := repr(copied)) not in self._by_options:
            fields = copied.copy()
            amounts = {key: fields.pop(key) for key in _AMOUNTS if key in fields}
            if amounts:
                _set_once(fields, "resource_requirements", self._requirement(amounts), amounts)
            if retries := whole("retries", fields.pop("retries", 0), 0):
                _set_once(fields, "failure_handler", self._handler(retries), ["retries"])
            job = job_spec({"name": "job", "command": "command", **fields})
            self._by_options[text] = self._profiles.read(job)
        self._last_options, self._last_profile = copied, self._by_options[text]

    def _requirement(self, amounts: dict[str, Any]) -> str:
        entry = {
            "name": "needs",
            "num_cpus": whole("cpus", amounts.get("cpus", 1), 1),
            "num_gpus": checked_gpus(amounts.get("gpus", 0), "gpus"),
            "num_nodes": whole("nodes", amounts.get("nodes", 1), 1),
            "memory": amounts.get("memory", "1m"),
            "runtime": amounts.get("runtime"),
        }
        needs = sections.requirement(conform(entry, schema.Requirement, "a requirement"))
        if needs not in self._requirements:
            known = self._profiles.requirements
            name = self._requirements[needs] = _unused(f"needs_{len(known) + 1}", known)
            known[name] = replace(needs, name=name)
        return self._requirements[needs]

    def _handler(self, retries: int) -> str:
        rules = (RetryRule(match_all_exit_codes=True, max_retries=retries),)
        known = self._profiles.failure_handlers
        name = f"retry_{retries}"
        while known.setdefault(name, FailureHandler(name, rules)).rules != rules:
            name += "_"
        return name


def _take_own(name: str, command: str, options: dict[str, Any]) -> JobSpec:
    """Move the options that are not part of a profile into a `JobSpec`."""
    own: dict[str, Any] = {"name": name, "command": command}
    for key in options.keys() - _SHARED_OPTIONS:
        if key not in _OPTIONS:
            raise InvalidInput(f"no option {key!r}{suggestion(key, _OPTIONS)}")
        own[key] = options.pop(key)
    if env := own.get("env"):
        own["env"] = _as_texts(env)
    return job_spec(own)


def _as_texts(env: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in env.items()}


def _copy(value: Any) -> Any:
    """Copy an option, which the caller may change before the next job, or which may be spent."""
    if isinstance(value, str | int) or not isinstance(value, Iterable):
        return value
    if isinstance(value, Mapping):
        return {key: _copy(item) for key, item in value.items()}
    return (tuple if isinstance(value, tuple) else list)(map(_copy, value))


def _set_once(fields: dict[str, Any], key: str, value: str, given: Iterable[str]) -> None:
    if fields.get(key) is not None:
        raise InvalidInput(f"give {key!r} or {next(iter(given))!r}, not both")
    fields[key] = value


def _unused(name: str, known: Mapping[str, object]) -> str:
    return _unused(f"{name}_", known) if name in known else name
