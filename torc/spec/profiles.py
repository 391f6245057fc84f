"""The settings that a job shares with others."""

from typing import Any, Literal

from msgspec.structs import replace

from torc.model.graph import JobProfile
from torc.model.labels import label_set
from torc.model.resources import DEFAULT_REQUIREMENT, Requirement
from torc.parsing.errors import SpecError, at, unknown
from torc.spec import fields, schema, sections
from torc.spec.blocks import Block
from torc.spec.tags import resource_tag
from torc.spec.workflow import stdio

_FIELDS = (
    "labels",
    "resource_requirements",
    "limits",
    "scheduler",
    "tags",
    "failure_handler",
    "timeout",
    "stdio",
    "cancel_on_blocking_job_failure",
    "on_runner_lost",
    "supports_termination",
    "strict",
    "scratch",
)


class Profiles:
    def __init__(self, spec: schema.Spec, warnings: list[str]) -> None:
        self.requirements = sections.by_name(
            "resource_requirements", spec.resource_requirements, sections.requirement
        )
        self.failure_handlers = sections.by_name(
            "failure_handlers", spec.failure_handlers, sections.failure_handler
        )
        warnings += (
            f"a rule of {handler.name!r} never applies: "
            "it has neither 'exit_codes' nor 'match_all_exit_codes'"
            for handler in self.failure_handlers.values()
            if not all(rule.exit_codes or rule.match_all_exit_codes for rule in handler.rules)
        )
        self.schedulers = sections.by_name(
            "slurm_schedulers", spec.slurm_schedulers, sections.scheduler
        )
        self.distinct: dict[JobProfile, JobProfile] = {}
        self._warnings = warnings

    def of(self, block: Block[schema.Job], common: dict[str, Any]) -> list[JobProfile]:
        """`common` holds further fields of the profile, which are equal for the whole block."""

        def shared(*values: Any) -> JobProfile:
            profile = replace(self._read(*values), **common)
            return self.distinct.setdefault(profile, profile)

        return block.derive(shared, *_FIELDS)

    def _read(
        self,
        labels: tuple[str, ...],
        requirement: str | None,
        limits: dict[str, int] | None,
        scheduler: str | None,
        tags: tuple[Any, ...],
        failure_handler: str | None,
        timeout: str | float | None,
        written_stdio: schema.Stdio | None,
        cancel_on_blocking_job_failure: bool,
        on_runner_lost: Literal["requeue", "hold"],
        supports_termination: bool,
        strict: bool | None,
        scratch: bool | None,
    ) -> JobProfile:
        with at("labels"):
            labels = label_set(labels)
        if labels and scheduler is not None:
            cause = "a job cannot have both 'labels' and 'scheduler': Slurm runners have no labels"
            raise SpecError(cause, "scheduler")
        if scheduler is not None and scheduler not in self.schedulers:
            raise unknown("scheduler", scheduler, self.schedulers, "scheduler")
        if failure_handler is not None and failure_handler not in self.failure_handlers:
            known = self.failure_handlers
            raise unknown("failure handler", failure_handler, known, "failure_handler")
        tag = resource_tag(tags, self._warnings)
        if tag and requirement is not None:
            cause = "a job cannot have both a resource tag and 'resource_requirements'"
            raise SpecError(cause, "tags")
        with at("timeout"):
            timeout_seconds = None if timeout is None else fields.seconds(timeout)
            if timeout_seconds == 0:
                raise SpecError("'timeout' must be more than zero; leave it out for no limit")
        return JobProfile(
            labels=labels,
            requirement=DEFAULT_REQUIREMENT if tag else self._requirement(requirement),
            limits=fields.limits(limits),
            scheduler=scheduler,
            tag=tag,
            cancel_on_blocking_job_failure=cancel_on_blocking_job_failure,
            on_runner_lost=on_runner_lost,
            failure_handler=failure_handler,
            timeout_seconds=timeout_seconds,
            stdio=stdio(written_stdio),
            supports_termination=supports_termination,
            strict=strict,
            scratch=scratch,
        )

    def _requirement(self, name: str | None) -> Requirement:
        if name is None or name == DEFAULT_REQUIREMENT.name:
            return self.requirements.get(DEFAULT_REQUIREMENT.name, DEFAULT_REQUIREMENT)
        if name not in self.requirements:
            raise unknown("resource requirement", name, self.requirements, "resource_requirements")
        return self.requirements[name]
