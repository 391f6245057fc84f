"""Implements the back end for Slurm, which calls `sbatch`, `squeue` and `scancel`."""

import os
import re
from collections.abc import Collection, Mapping

from torc.model.units import gpus_in_gres
from torc.model.workflow import SlurmScheduler, WorkflowSettings
from torc.schedulers.backend import (
    AllocationStatus,
    Backend,
    Excess,
    Granted,
    Submission,
    UserOptions,
    phases,
)
from torc.schedulers.commands import Reply
from torc.schedulers.errors import NoAnswer, QuotaReached, SchedulerError, TooLarge, WalltimeRefused
from torc.schedulers.request import Request
from torc.schedulers.slurm import options, variables
from torc.schedulers.slurm.current import SlurmAllocation
from torc.schedulers.slurm.options import Option
from torc.schedulers.slurm.partitions import SINFO_FORMAT, parse_partitions
from torc.settings.cluster import Partition, SlurmSettings

_PHASES = phases(
    pending="PENDING CONFIGURING POWER_UP_NODE EXPEDITING SPECIAL_EXIT RESV_DEL_HOLD "
    "REQUEUED REQUEUE_HOLD REQUEUE_FED",
    active="RUNNING COMPLETING SUSPENDED STOPPED SIGNALING RESIZING STAGE_OUT",
    complete="COMPLETED TIMEOUT",
    canceled="CANCELLED PREEMPTED",
    failed="FAILED NODE_FAIL BOOT_FAIL OUT_OF_MEMORY DEADLINE",
)
_ROW = re.compile(r"^(\d+)\|(\w+)\|([^|\n]*)\|([^|\n]*)\|(.*)$", re.MULTILINE)
_ACCEPTED = re.compile(
    r"^(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S+))?$", re.MULTILINE
)
_NO_ANSWER = re.compile(r"timed? ?out|unable to contact|zero bytes|connection", re.IGNORECASE)
_TOO_LONG = re.compile(r"time limit is invalid|PartitionTimeLimit|Max(Wall|\w*MinutesPerJob)")
# Not PartitionNodeLimit, which Slurm also says while nodes are down.
_TOO_LARGE = re.compile(
    r"node configuration is not available|can ?not be satisfied|More processors requested"
    r"|Memory required by task is not available|BadConstraints|MaxMemPerLimit"
    r"|(QOS|Assoc)Max(Cpu|Mem|Memory|GRES|Billing)Per(Job|Node)"
)
_REFUSALS = {
    NoAnswer: _NO_ANSWER,
    WalltimeRefused: _TOO_LONG,
    TooLarge: _TOO_LARGE,
    QuotaReached: re.compile(r"Max\w*(Submit|Jobs)|job limit|temporarily", re.IGNORECASE),
}


class Slurm(Backend[SlurmSettings]):
    """The back end for Slurm."""

    settings_type = SlurmSettings
    fills_nodes = True
    runs_spec_schedulers = True
    # An outer job's variables would describe the new one wrongly, and filters would hide it.
    hidden_variables = re.compile(
        r"SLURM_(?!CONF|JWT|ACCOUNT$|TIME_FORMAT$).*"
        r"|(SLURMD|SRUN|SQUEUE|SCANCEL|SCONTROL|SINFO|PMIX?)_.*"
        r"|SBATCH_(MEM_PER_.*|ARRAY_INX|WAIT|REQUEUE|CLUSTERS)"
        r"|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
    )

    @property
    def programs(self) -> dict[str, str]:
        keys = ("sbatch_cmd", "squeue_cmd", "scancel_cmd", "sinfo_cmd", "scontrol_cmd")
        return {key: getattr(self.settings, key) for key in keys}

    @property
    def is_strict(self) -> bool:
        return self.settings.strict_scheduler_match

    def prepare(
        self, workflow_id: int | str, workflow: WorkflowSettings, request: Request, name: str
    ) -> tuple[list[str], str]:
        """Options are arguments: those beat SBATCH_* variables, and need no quoting."""
        pattern, log = _output(self.site.output_dir, workflow_id, name)
        chosen, _ = self._options(workflow, request, name)
        # A user's own --output comes later, and wins.
        return [self.settings.sbatch_cmd, f"--output={pattern}", *options.as_words(chosen)], log

    def warnings(self, workflow: WorkflowSettings, request: Request) -> list[str]:
        return [
            f"sbatch's {' '.join(lost.words)} is ignored, since torc passes {' '.join(won.words)}"
            for lost, won in self._options(workflow, request, "torc-wfID-...")[1]
        ]

    def check(self, submission: Submission, environment: Mapping[str, str]) -> None:
        reply = self.run([*submission.command, "--test-only"], environment, submission.script)
        if reply.code and isinstance(error := _refusal(reply), TooLarge | WalltimeRefused):
            raise error

    def submit(self, submission: Submission, environment: Mapping[str, str]) -> str:
        reply = self.run(submission.command, environment, submission.script)
        if accepted := _ACCEPTED.search(reply.out):
            return ";".join(filter(None, accepted.groups()))
        raise _refusal(reply)

    def query(self, users: Collection[str]) -> list[AllocationStatus]:
        question = [
            *self._command(self.settings.squeue_cmd),
            "--noheader",
            "--all",
            "--states=all",
            f"--user={','.join(sorted(users))}",
            "--format=%i|%T|%r|%C %D %S %e %N|%j",
        ]
        reply = self.run(question, {**os.environ, "SLURM_TIME_FORMAT": "%s"})
        listing = "" if "Invalid job id" in reply.err else reply.checked()
        if not listing and _NO_ANSWER.search(reply.err):
            raise NoAnswer(reply.message)
        return [_status(*row) for row in _ROW.findall(listing)]

    def cancel(self, ids: Collection[str]) -> None:
        reply = self.run([*self._command(self.settings.scancel_cmd), *ids])
        if not re.search("Invalid job id|already complet", reply.err):
            reply.checked()

    @classmethod
    def detect(cls, environment: Mapping[str, str]) -> SlurmAllocation | None:
        return SlurmAllocation.of(environment) if environment.get("SLURM_JOB_ID") else None

    def partitions(self) -> tuple[Partition, ...]:
        sinfo = self._command(self.settings.sinfo_cmd)
        nodes = self.run([*sinfo, "--noheader", "--Node", f"--format={SINFO_FORMAT}"]).checked()
        return parse_partitions(nodes, *map(self._show, ("node", "partition", "config")))

    def user_options(
        self, workflow: WorkflowSettings, scheduler: SlurmScheduler | None
    ) -> UserOptions:
        written, _ = options.merge(self._defaults(workflow), _extra(scheduler))
        values = {option.name: option.value for option in written}
        gres = (option.value for option in written if option.name == "gres")
        gpus = values.get("gpus-per-node") or values.get("gpus") or "0"
        mem, tasks = (scheduler.mem, scheduler.ntasks_per_node) if scheduler else (None, None)
        per_cpu = None if mem else options.memory_per_cpu(written)
        return UserOptions(
            has_cpus=bool(tasks or values.keys() & {*options.TASKS, "mincpus", "exclusive"}),
            has_memory=bool(mem or (values.keys() & options.MEMORY and not per_cpu)),
            gpus=gpus_in_gres((scheduler and scheduler.gres) or ",".join(gres))
            or gpus_in_gres(f"gpu:{gpus}"),
            memory_per_cpu_mib=per_cpu,
            cluster=values.get("clusters", ""),
        )

    def script_lines(self, workflow: WorkflowSettings, request: Request) -> list[str]:
        if request.cpu_request == "unstated" or request.worker_per_node:
            return variables.saving_lines(has_stated_tasks=request.cpu_request == "unstated")
        return []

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

    def _options(
        self, workflow: WorkflowSettings, request: Request, name: str
    ) -> tuple[list[Option], list[tuple[Option, Option]]]:
        """Return a request's options, and those of the user that lose, each with its winner."""
        scheduler, defaults = request.scheduler, self._defaults(workflow)
        per_cpu = self.user_options(workflow, scheduler).memory_per_cpu_mib
        own, extra = options.for_resources(request, per_cpu), _extra(scheduler)
        required = {
            "dependency": "singleton" if scheduler and scheduler.serialize_allocations else None,
            "job-name": name,
            # A requeued job would bring back an allocation whose end was taken as proof.
            "no-requeue": True,
            "parsable": True,
        }
        # Tasks that were meant for the spec's schedulers would multiply the CPUs that torc plans.
        tasks = next((one for one in own if one.name in options.TASKS and not scheduler), None)
        unfit = [(one, tasks) for one in defaults if tasks and one.name in options.TASKS]
        defaults = [one for one in defaults if one not in dict(unfit)]
        written, overruled = options.merge(defaults, own, extra)
        chosen, forced = options.merge(written, options.from_values(required))
        # A scheduler's own values are meant to replace the defaults.
        lost = [*unfit, *([] if scheduler else overruled), *forced]
        return chosen, [(old, new) for old, new in lost if old not in own and old[:2] != new[:2]]

    def _defaults(self, workflow: WorkflowSettings) -> list[Option]:
        """Return the options that users give every allocation, the weakest first."""
        cluster = os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS")
        return [
            *options.from_values({"clusters": cluster}),
            *options.parse(self.settings.sbatch_extra),
            *options.from_values(workflow.slurm_defaults),
        ]

    def _command(self, program: str) -> list[str]:
        return [program, f"--clusters={self.cluster}"] if self.cluster else [program]

    def _show(self, what: str) -> str:
        """Return what scontrol shows, or nothing where a site keeps that from its users."""
        scontrol = self._command(self.settings.scontrol_cmd)
        try:
            return self.run([*scontrol, "--oneliner", "show", what]).checked()
        except SchedulerError:
            return ""


def _extra(scheduler: SlurmScheduler | None) -> list[Option]:
    return options.parse_extra(scheduler.extra) if scheduler and scheduler.extra else []


def _refusal(reply: Reply) -> SchedulerError:
    kinds = (kind for kind, words in _REFUSALS.items() if words.search(reply.err))
    return (next(kinds, SchedulerError) if reply.code > 0 else NoAnswer)(reply.message)


def _output(folder: str, workflow_id: int | str, name: str) -> tuple[str, str]:
    """Slurm expands `%` all through the path, unless there is a backslash: then it expands none."""
    stem = f"slurm_output_wf{workflow_id}_"
    if "\\" in folder:
        path = os.path.join(folder, f"{stem}{name}.o")
        return path.replace("\\", "\\\\"), path
    pattern = os.path.join(folder.replace("%", "%%"), f"{stem}sl%j.o")
    return pattern, os.path.join(folder, f"{stem}sl{{id}}.o")


def _status(id: str, state: str, reason: str, amounts: str, name: str) -> AllocationStatus:
    reason = "" if reason == "None" else reason
    excess: Excess = ""
    if state == "PENDING" and reason == "PartitionConfig":
        excess = "unclear"
    elif state == "PENDING":
        excess = "time" if _TOO_LONG.search(reason) else "size" if _TOO_LARGE.search(reason) else ""
    elif state not in ("RUNNING", "COMPLETED"):
        reason = f"{state} {reason}".strip()
    phase, granted = _PHASES.get(state, "unknown"), None
    # One that never started has no nodes, and a running one has only an expected end.
    if given := re.match(r"(\d+) (\d+) (\d+) (\S+) \S", amounts):
        has_ended = phase in ("complete", "canceled", "failed") and given[4].isdecimal()
        until = int(given[4]) if has_ended else None
        granted = Granted(int(given[1]), int(given[2]), int(given[3]), until)
    return AllocationStatus(id, name, phase, reason, excess=excess, granted=granted)
