"""Defines the layout of an export: the original Torc's, with more keys."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw

from torc.model.calls import Call, Function, Pickled
from torc.model.digests import Digests
from torc.model.graph import Sweep
from torc.model.resources import MIB, ResourceTag, Shape, split_gpus
from torc.model.states import JobStatus
from torc.model.tokens import Token
from torc.model.value import Value
from torc.spec.fields import Count
from torc.spec.job_spec import NewJob
from torc.store.workflows.spec_rows import SpecRows

VERSION = "1.0"
PRODUCER = "torc-dispatch"

Record = dict[str, Any]


class ExportedJob(
    NewJob, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=False
):
    """A job as it can be added again, with what torc itself has given it."""

    id: int
    status: JobStatus = JobStatus.UNINITIALIZED
    flaky: bool = False
    canceled_on_purpose: bool = False
    same_dependencies_as: int | None = None
    """An earlier job. It keeps N jobs after M from taking N * M ids."""
    same_inputs_as: int | None = None
    """Likewise, for the files and user data that it reads."""
    requirement: Record | None = None
    """Set if the job's own differs from the one that its id names, as after a recovery."""
    timeout_seconds: Annotated[float, Meta(gt=0)] | None = None
    tag: ResourceTag | None = None
    shell: str | None = None
    creates_workdir: bool = False
    lineage: str | None = None
    generation: int = 0
    command_tokens: tuple[Token, ...] = ()
    script_tokens: tuple[Token, ...] = ()
    follows_writers: bool = True
    """An export that does not say may have named those writers in `depends_on`."""
    function: Annotated[int, Meta(ge=0)] | None = None
    """Its position in `functions`, if the job is a call."""
    call: Call | None = None
    """Its `inputs` name jobs by id."""


class ExportedRequirement(Value, frozen=True):
    """A resource requirement in an export."""

    name: str
    num_cpus: Count = 1
    memory: str = "1m"
    num_gpus: int | float = 0
    num_nodes: Count = 1
    runtime: str = "PT1M"
    limits: dict[str, Count] = {}


class ExportedResult(Value, frozen=True, gc=False):
    """An attempt's result in an export."""

    job_id: int
    return_code: int
    status: JobStatus
    completion_time: str
    run_id: Count = 1
    attempt_id: Count = 1
    outcome: str = ""
    start_time: str | None = None
    exec_time_minutes: Annotated[float, Meta(ge=0, le=1e9)] = 0
    peak_memory_bytes: int | None = None
    avg_memory_bytes: int | None = None
    peak_cpu_percent: float | None = None
    avg_cpu_percent: float | None = None
    cause: str | None = None
    workdir: str | None = None
    output_tail: str | None = None
    requested_cpus: Count | None = None
    requested_memory_bytes: Annotated[int, Meta(ge=MIB)] = MIB
    requested_gpus: Annotated[float, Meta(ge=0, lt=2**31)] = 0
    requested_nodes: Count = 1
    requested_runtime_seconds: Annotated[int, Meta(ge=0)] = 0
    parameters: dict[str, str] = {}
    metrics: str | None = None
    """As JSON text, which keeps every digit."""
    digests: Digests | None = None
    value: Pickled | None = None

    @property
    def requested(self) -> Shape | None:
        """What the attempt had asked for, if the export says."""
        if self.requested_cpus is None:
            return None
        devices, share = split_gpus(self.requested_gpus)
        return Shape(
            self.requested_cpus,
            self.requested_memory_bytes // MIB,
            devices,
            self.requested_nodes,
            self.requested_runtime_seconds,
            gpu_share=share,
        )


class ExportedCaller(Value, frozen=True):
    """A job that has spawned others."""

    job_id: int
    lineage: str
    generation: int
    calls: list[list[str]]
    """The names of the jobs of each."""
    run_id: int
    """Of the latest."""


class ExportedEdit(Value, frozen=True):
    """A change that attempts which began before `time` have not seen."""

    kind: Literal["job", "file", "user_data"]
    id: int
    time: float


class Export(Value, frozen=True, omit_defaults=False, kw_only=True):
    """A whole export. Its records refer to each other by id."""

    export_version: str
    exported_by: str = ""
    exported_at: str = ""
    workflow: Record
    files: list[Record] = []
    user_data: list[Record] = []
    resource_requirements: list[Record] = []
    slurm_schedulers: list[Record] = []
    local_schedulers: list[Record] = []
    failure_handlers: list[Record] = []
    jobs: list[ExportedJob]
    functions: list[Function] = []
    sweeps: list[Sweep] = []
    """By position in `jobs`."""
    spec_rows: SpecRows | None = None
    """Which of the jobs and rows came from the spec, by position in their lists."""
    workflow_actions: list[Record] = []
    callers: list[ExportedCaller] = []
    results: list[Raw] = []
    """Each stays JSON text until it is used, which takes a fraction of the memory."""
    edits: list[ExportedEdit] = []
    events: list[Record] = []


def without_nulls(record: Any) -> Any:
    """Leave out the keys of a record that are null, since those count as absent."""
    if not isinstance(record, dict) or None not in record.values():
        return record
    return {key: value for key, value in record.items() if value is not None}
