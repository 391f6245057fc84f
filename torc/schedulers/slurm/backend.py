"""The back end for Slurm, which calls `sbatch`, `squeue` and `scancel`."""

import os
import re
from collections.abc import Collection, Mapping

from torc.model.units import gpus_in_gres
from torc.model.workflow import SlurmScheduler, WorkflowSettings
from torc.schedulers.backend import AllocationStatus, Backend, Submission, UserOptions, phases
from torc.schedulers.errors import NoAnswer, QuotaReached, SchedulerError, WalltimeRefused
from torc.schedulers.request import Request
from torc.schedulers.slurm.current import SlurmAllocation
from torc.schedulers.slurm.options import as_words, extra_words, resource_options
from torc.schedulers.slurm.partitions import SINFO_FORMAT, parse_sinfo
from torc.settings.cluster import Partition, SlurmSettings

_PHASES = phases(
    pending="PENDING CONFIGURING REQUEUED REQUEUE_HOLD REQUEUE_FED RESV_DEL_HOLD",
    active="RUNNING COMPLETING SUSPENDED STOPPED SIGNALING RESIZING STAGE_OUT",
    complete="COMPLETED TIMEOUT",
    canceled="CANCELLED PREEMPTED",
    failed="FAILED NODE_FAIL BOOT_FAIL OUT_OF_MEMORY DEADLINE",
)
_ROW = re.compile(r"^(\d+)\|(\w+)\|([^|\n]*)\|(.*)$", re.MULTILINE)
_NO_ANSWER = re.compile(r"timed? ?out|unable to contact|zero bytes|connection", re.IGNORECASE)
_REFUSALS = {
    NoAnswer: _NO_ANSWER,
    WalltimeRefused: re.compile(r"time limit is invalid|MaxWall", re.IGNORECASE),
    QuotaReached: re.compile(r"Max\w*(Submit|Jobs)|job limit|temporarily", re.IGNORECASE),
}
_STATES_CPUS = re.compile(r"(?:^|\s)(?:--(?:cpus-per|ntasks|mincpus|exclusive)|-[cn] ?\d)")
_STATES_MEMORY = re.compile(r"(?:^|\s)--mem(?:-per|[= ])")
_STATES_GPUS = re.compile(r"(?:^|\s)(?:--gpus(?:-per-node)?[= ]|-G ?)(?:\S+:)?(\d+)")


class Slurm(Backend[SlurmSettings]):
    """The back end for Slurm."""

    settings_type = SlurmSettings
    fills_nodes = True
    runs_spec_schedulers = True
    # An outer job's variables would describe the new one wrongly, and filters would hide it.
    hidden_variables = re.compile(
        r"SLURM_(?!CONF|JWT|CLUSTERS$|ACCOUNT$).*|(SLURMD|SRUN|SQUEUE|SCANCEL|SINFO|PMIX?)_.*"
        r"|SBATCH_(MEM_PER_.*|ARRAY_INX|WAIT)|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
    )

    @property
    def programs(self) -> dict[str, str]:
        keys = ("sbatch_cmd", "squeue_cmd", "scancel_cmd", "sinfo_cmd")
        return {key: getattr(self.settings, key) for key in keys}

    @property
    def is_strict(self) -> bool:
        return self.settings.strict_scheduler_match

    def prepare(
        self, workflow_id: int | str, workflow: WorkflowSettings, request: Request, name: str
    ) -> tuple[list[str], str]:
        """Options are arguments: those beat SBATCH_* variables, and need no quoting."""
        pattern, log = _output(self.site.output_dir, workflow_id, name)
        scheduler = request.scheduler
        command = [
            self.settings.sbatch_cmd,
            f"--output={pattern}",
            *self.settings.sbatch_extra,
            *as_words(workflow.slurm_defaults),
            *as_words(resource_options(request)),
            *extra_words(scheduler.extra or "" if scheduler else ""),
            *(["--dependency=singleton"] if scheduler and scheduler.serialize_allocations else []),
            f"--job-name={name}",
            # A requeued job would bring back an allocation whose end was taken as proof.
            "--no-requeue",
            "--parsable",
        ]
        return command, log

    def submit(self, submission: Submission, environment: Mapping[str, str]) -> str:
        reply = self.run(submission.command, environment, submission.script)
        if accepted := re.search(
            r"^(?:Submitted batch job )?(\d+)(;.*)?$", reply.out, re.MULTILINE
        ):
            return accepted[1]
        kinds = (kind for kind, words in _REFUSALS.items() if words.search(reply.err))
        raise (next(kinds, SchedulerError) if reply.code > 0 else NoAnswer)(reply.message)

    def query(self, users: Collection[str]) -> list[AllocationStatus]:
        question = [
            self.settings.squeue_cmd,
            "--noheader",
            "--all",
            "--states=all",
            f"--user={','.join(sorted(users))}",
            "--format=%i|%T|%r|%j",
        ]
        reply = self.run(question)
        listing = "" if "Invalid job id" in reply.err else reply.checked()
        if not listing and _NO_ANSWER.search(reply.err):
            raise NoAnswer(reply.message)
        return [
            AllocationStatus(id, name, _PHASES.get(state, "unknown"), _reason(state, reason))
            for id, state, reason, name in _ROW.findall(listing)
        ]

    def cancel(self, ids: Collection[str]) -> None:
        reply = self.run([self.settings.scancel_cmd, *ids])
        if not re.search("Invalid job id|already complet", reply.err):
            reply.checked()

    @classmethod
    def detect(cls, environment: Mapping[str, str]) -> SlurmAllocation | None:
        return SlurmAllocation.of(environment) if environment.get("SLURM_JOB_ID") else None

    def partitions(self) -> tuple[Partition, ...]:
        question = [self.settings.sinfo_cmd, "--noheader", "--exact", f"--format={SINFO_FORMAT}"]
        return parse_sinfo(self.run(question).checked())

    def user_options(self, workflow: WorkflowSettings, scheduler: SlurmScheduler) -> UserOptions:
        defaults = as_words(workflow.slurm_defaults)
        words = " ".join([*defaults, scheduler.extra or "", *self.settings.sbatch_extra])
        return UserOptions(
            has_cpus=bool(scheduler.ntasks_per_node or _STATES_CPUS.search(words)),
            has_memory=bool(scheduler.mem or _STATES_MEMORY.search(words)),
            gpus=gpus_in_gres(scheduler.gres or "")
            or int((_STATES_GPUS.findall(words) or [0])[-1]),
        )

    def runner_prefix(self, workflow: WorkflowSettings, request: Request) -> list[str]:
        if not request.worker_per_node or request.nodes == 1:
            return []
        mpi = workflow.execution_config.srun_mpi
        return [
            "srun",
            f"--nodes={request.nodes}",
            f"--ntasks={request.nodes}",
            "--ntasks-per-node=1",
            # Otherwise a site's WaitTime ends the busy runners soon after an idle one has left.
            "--wait=0",
            "--kill-on-bad-exit=0",
            "--overlap",
            "--cpu-bind=none",
            "--export=ALL",
            *([f"--mpi={mpi}"] if mpi else []),
        ]


def _output(folder: str, workflow_id: int | str, name: str) -> tuple[str, str]:
    """Slurm expands `%` all through the path, unless there is a backslash: then it expands none."""
    stem = f"slurm_output_wf{workflow_id}_"
    if "\\" in folder:
        path = os.path.join(folder, f"{stem}{name}.o")
        return path.replace("\\", "\\\\"), path
    pattern = os.path.join(folder.replace("%", "%%"), f"{stem}sl%j.o")
    return pattern, os.path.join(folder, f"{stem}sl{{id}}.o")


def _reason(state: str, reason: str) -> str:
    reason = "" if reason == "None" else reason
    return reason if state in ("PENDING", "RUNNING", "COMPLETED") else f"{state} {reason}".strip()
