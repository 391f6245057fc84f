"""Defines the one type in which a job is described, however it is added.

A spec, the builder, `add_jobs`, a spawn, an import and the original's models all become `JobSpec`s,
which `torc.spec.jobs` checks and turns into the columns that the store takes.

To add a field, add it to `JobSpec`, and under the same name to one class of `torc.model.graph`:
`JobProfile` if many jobs tend to share its value, or else `JobDetails`. Every way of adding a job
then takes it, and exports keep it. If it needs parsing or a rule, add that to `Profiles.read`.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from msgspec import Meta

from torc.model.graph import MAX_PRIORITY, JobDetails, JobProfile
from torc.parsing.conform import Record, conform
from torc.parsing.errors import SpecError
from torc.spec.fields import Count, Name, Stdio, check_text

if TYPE_CHECKING:
    # Callers may pass any sequence, and `conform` makes a tuple of it.
    Names = Sequence[str]
    Texts = Sequence[str]
    Ids = Sequence[int]
else:
    from torc.parsing.conform import Names
    from torc.spec.fields import Texts

    Ids = tuple[int, ...]


class JobSpec(Record, frozen=True):
    """A job as its author describes it. The fields are the keys of a job in a spec."""

    name: Name
    command: Name
    priority: Annotated[int, Meta(ge=0, le=MAX_PRIORITY)] = 0
    labels: Texts = ()
    env: dict[str, str | int] | None = None
    invocation_script: str | None = None
    cancel_on_blocking_job_failure: bool = True
    supports_termination: bool = False
    workdir: Name | None = None
    depends_on: Names = ()
    depends_on_regexes: Texts = ()
    input_files: Texts = ()
    input_file_regexes: Texts = ()
    output_files: Texts = ()
    output_file_regexes: Texts = ()
    input_user_data: Texts = ()
    input_user_data_regexes: Texts = ()
    output_user_data: Texts = ()
    output_user_data_regexes: Texts = ()
    resource_requirements: str | None = None
    tags: tuple[Any, ...] = ()
    limits: dict[str, Count] | None = None
    scheduler: str | None = None
    timeout: str | float | None = None
    failure_handler: str | None = None
    on_runner_lost: Literal["requeue", "hold"] = "requeue"
    stdio: Stdio | None = None
    strict: bool | None = None
    scratch: bool | None = None
    fail_if: Texts = ()
    pass_if: Texts = ()
    parameters: dict[str, Any] | None = None
    """In a spec they make a sweep. Elsewhere each has one value, which is only recorded."""

    refused: ClassVar[dict[str, str]] = {
        **dict.fromkeys(
            ("num_cpus", "cpus", "cores", "memory", "num_gpus", "gpus", "num_nodes", "runtime"),
            "a job names an entry of 'resource_requirements', which holds the amounts",
        ),
        **dict.fromkeys(
            ("retries", "max_retries"),
            "a job's 'failure_handler' names an entry of 'failure_handlers', which holds the rules",
        ),
        **dict.fromkeys(("needs", "after"), "a job waits for those in 'depends_on'"),
        **dict.fromkeys(("run", "script"), "a job runs its 'command'"),
    }
    references: ClassVar[dict[str, str]] = {
        "resource_requirements": "resource_requirements",
        "failure_handler": "failure_handlers",
        "scheduler": "slurm_schedulers",
    }


class NewJob(JobSpec, frozen=True, kw_only=True):
    """A job for a workflow that exists. It may refer to things there by id as well as by name."""

    depends_on_job_ids: Ids = ()
    input_file_ids: Ids = ()
    output_file_ids: Ids = ()
    input_user_data_ids: Ids = ()
    output_user_data_ids: Ids = ()
    resource_requirements_id: int | None = None
    failure_handler_id: int | None = None
    scheduler_id: int | None = None


FIELDS = JobSpec.__struct_fields__

Section = Literal["files", "user_data"]
LINKS: dict[tuple[str, str], Section] = {
    ("input_files", "input_file_regexes"): "files",
    ("output_files", "output_file_regexes"): "files",
    ("input_user_data", "input_user_data_regexes"): "user_data",
    ("output_user_data", "output_user_data_regexes"): "user_data",
}
"""The lists of names and of patterns that make a field of `JobDetails`, named like the first."""

_RESOLVED = {"env", *(names for names, _ in LINKS)}
OWN_FIELDS = tuple(key for key in FIELDS if hasattr(JobDetails, key) and key not in _RESOLVED)
"""The fields that `JobDetails` holds as they were written."""
SHARED_FIELDS = tuple(
    key for key in FIELDS if hasattr(JobProfile, key) and not hasattr(JobDetails, key)
)
"""The fields that `JobProfile` holds under the same name."""


def job_spec(fields: Mapping[str, Any]) -> JobSpec:
    """Check the type and range of each value, as for a job in a spec."""
    return conform(fields, JobSpec, "a job")


def check_required_text(key: str, text: object) -> None:
    """Refuse a name or a command that is blank, or that no process could be given."""
    if not isinstance(text, str) or not text.strip():
        raise SpecError(f"a {key} must be text that is not blank", key)
    if "\0" in text or not text.isascii():
        check_text(text, key)
