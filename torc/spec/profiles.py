"""Reads and checks the settings that a job shares with other jobs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from msgspec.structs import replace

from torc.model.graph import JobProfile
from torc.model.labels import label_set
from torc.model.resources import DEFAULT_REQUIREMENT, Requirement
from torc.model.workflow import FailureHandler, SlurmScheduler
from torc.parsing.errors import SpecError, at, unknown
from torc.spec import fields, schema, sections
from torc.spec.blocks import Block
from torc.spec.job_spec import SHARED_FIELDS, JobSpec
from torc.spec.patterns import searcher
from torc.spec.tags import resource_tag
from torc.spec.workflow import stdio

PROFILE_FIELDS = (*SHARED_FIELDS, "resource_requirements", "tags", "timeout")
"""The fields of a `JobSpec` that its profile is made from."""


@dataclass
class Profiles:
    """Makes the profiles of one workflow's jobs, given what those can refer to by name."""

    requirements: dict[str, Requirement]
    failure_handlers: dict[str, FailureHandler]
    schedulers: dict[str, SlurmScheduler]
    warnings: list[str]
    distinct: dict[JobProfile, JobProfile] = field(default_factory=dict)

    @classmethod
    def of_spec(cls, spec: schema.Spec, warnings: list[str]) -> Self:
        """Read the sections of a spec that its jobs' profiles refer to."""
        profiles = cls(
            sections.by_name(
                "resource_requirements", spec.resource_requirements, sections.requirement
            ),
            sections.by_name("failure_handlers", spec.failure_handlers, sections.failure_handler),
            sections.by_name("slurm_schedulers", spec.slurm_schedulers, sections.scheduler),
            warnings,
        )
        warnings += (
            f"a rule of {handler.name!r} never applies: "
            "it has neither 'exit_codes' nor 'match_all_exit_codes'"
            for handler in profiles.failure_handlers.values()
            if not all(rule.exit_codes or rule.match_all_exit_codes for rule in handler.rules)
        )
        return profiles

    def column(self, block: Block[JobSpec], common: Mapping[str, Any]) -> list[JobProfile]:
        """Return each job's profile. `common` holds further fields that the whole block shares."""

        def profile(*values: Any) -> JobProfile:
            written = dict(zip(PROFILE_FIELDS, values, strict=True))
            return self.read(replace(block.entries[0], **written), **common)

        return block.derive(profile, *PROFILE_FIELDS)

    def read(self, job: JobSpec, **common: Any) -> JobProfile:
        """Return one job's profile. Equal profiles are one object, which is stored once."""
        values = {key: getattr(job, key) for key in SHARED_FIELDS} | common
        with at("labels"):
            values["labels"] = label_set(job.labels)
        with at("timeout"):
            values["timeout_seconds"] = fields.timeout(job.timeout)
        for key in ("fail_if", "pass_if"):
            with at(key):
                values[key] = tuple(map(_output_pattern, values[key]))
        values["limits"] = fields.limits(job.limits)
        values["stdio"] = stdio(job.stdio)
        values["tag"] = resource_tag(job.tags, self.warnings)
        if not values["tag"]:
            values["requirement"] = self._requirement(job.resource_requirements)
        elif job.resource_requirements is not None:
            cause = "a job cannot have both a resource tag and 'resource_requirements'"
            raise SpecError(cause, "tags")
        with at("scheduler"):
            profile = check_profile(JobProfile(**values))
        if job.scheduler is not None and job.scheduler not in self.schedulers:
            raise unknown("scheduler", job.scheduler, self.schedulers, "scheduler")
        if job.failure_handler is not None and job.failure_handler not in self.failure_handlers:
            known = self.failure_handlers
            raise unknown("failure handler", job.failure_handler, known, "failure_handler")
        return self.distinct.setdefault(profile, profile)

    def with_parameters(self, profile: JobProfile, names: tuple[str, ...]) -> JobProfile:
        """Return the profile for a job that has parameters of these names."""
        profile = replace(profile, parameter_names=names)
        return self.distinct.setdefault(profile, profile)

    def _requirement(self, name: str | None) -> Requirement:
        if name is None or name == DEFAULT_REQUIREMENT.name:
            return self.requirements.get(DEFAULT_REQUIREMENT.name, DEFAULT_REQUIREMENT)
        if name not in self.requirements:
            raise unknown("resource requirement", name, self.requirements, "resource_requirements")
        return self.requirements[name]


def check_profile(profile: JobProfile) -> JobProfile:
    """Return the profile of a new or edited job, unless its fields contradict each other."""
    if profile.labels and profile.scheduler is not None:
        cause = "a job cannot have both 'labels' and 'scheduler': Slurm runners have no labels"
        raise SpecError(cause)
    return profile


def _output_pattern(pattern: str) -> str:
    fields.check_text(pattern)
    search = searcher(pattern)
    if search("") and search("\N{SNOWMAN}"):
        raise SpecError(f"the pattern {pattern!r} matches every line")
    return pattern
