"""Slurm, through `sbatch`, `squeue` and `scancel`."""

import os
import re
import shlex
from collections.abc import Collection, Mapping

from torc.autoscale.planning.tags import all_of
from torc.model.errors import InvalidInput
from torc.model.resources import MIB
from torc.model.units import format_walltime, parse_memory
from torc.model.workflow import WorkflowSettings
from torc.schedulers.backend import Phase, Sighting, Submission
from torc.schedulers.request import Request, Site
from torc.schedulers.shell import NoAnswer, Reply, SchedulerError, call

_STATES: dict[Phase, str] = {
    "pending": "PENDING CONFIGURING REQUEUED REQUEUE_HOLD REQUEUE_FED RESV_DEL_HOLD",
    "active": "RUNNING COMPLETING SUSPENDED STOPPED SIGNALING RESIZING STAGE_OUT",
    "complete": "COMPLETED TIMEOUT",
    "canceled": "CANCELLED PREEMPTED",
    "failed": "FAILED NODE_FAIL BOOT_FAIL OUT_OF_MEMORY DEADLINE",
}
_PHASES = {state: phase for phase, states in _STATES.items() for state in states.split()}
_ROW = re.compile(r"^(\d+)\|(\w+)\|([^|\n]*)\|(.*)$", re.MULTILINE)
_NO_ANSWER = re.compile(r"timed? ?out|unable to contact|zero bytes|connection", re.IGNORECASE)

# An outer job's variables would describe the new one wrongly, and filters would hide it.
_FOREIGN = re.compile(
    r"SLURM_(?!CONF|JWT|CLUSTERS$|ACCOUNT$).*|SLURMD_.*|SRUN_.*|SQUEUE_.*|SCANCEL_.*|PMIX?_.*"
    r"|SBATCH_(MEM_PER_.*|ARRAY_INX|WAIT)|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
)


class Slurm:
    misses_to_forget = 1

    def __init__(self, site: Site) -> None:
        self._site = site
        self._settings = site.runner.slurm

    def prepare(
        self, workflow_id: int | str, workflow: WorkflowSettings, request: Request, name: str
    ) -> tuple[list[str], str]:
        """Options are arguments: those beat SBATCH_* variables, and need no quoting."""
        pattern, log = _output(self._site.output_dir, workflow_id, name)
        scheduler = request.scheduler
        command = [
            self._settings.sbatch_cmd,
            f"--output={pattern}",
            *self._settings.sbatch_extra,
            *_options(workflow.slurm_defaults),
            *_options(_resources(request)),
            *_extra_words(scheduler.extra or "" if scheduler else ""),
            *(["--dependency=singleton"] if scheduler and scheduler.serialize_allocations else []),
            f"--job-name={name}",
            # A requeued job would bring back an allocation whose end was taken as proof.
            "--no-requeue",
            "--parsable",
        ]
        return command, log

    def submit(self, submission: Submission, environment: Mapping[str, str]) -> str:
        reply = self._call(submission.command, environment, submission.script)
        if accepted := re.search(
            r"^(?:Submitted batch job )?(\d+)(;.*)?$", reply.out, re.MULTILINE
        ):
            return accepted[1]
        is_refusal = reply.code > 0 and not _NO_ANSWER.search(reply.err)
        raise (SchedulerError if is_refusal else NoAnswer)(reply.complaint)

    def query(self, users: Collection[str]) -> list[Sighting]:
        question = [
            self._settings.squeue_cmd,
            "--noheader",
            "--all",
            "--states=all",
            f"--user={','.join(sorted(users))}",
            "--format=%i|%T|%r|%j",
        ]
        reply = self._call(question)
        listing = "" if "Invalid job id" in reply.err else reply.checked()
        if not listing and _NO_ANSWER.search(reply.err):
            raise NoAnswer(reply.complaint)
        return [
            Sighting(id, name, _PHASES.get(state, "unknown"), _reason(state, reason))
            for id, state, reason, name in _ROW.findall(listing)
        ]

    def cancel(self, ids: Collection[str]) -> None:
        reply = self._call([self._settings.scancel_cmd, *ids])
        if not re.search("Invalid job id|already complet", reply.err):
            reply.checked()

    def _call(
        self, command: list[str], environment: Mapping[str, str] = os.environ, stdin: str = ""
    ) -> Reply:
        own = {name: value for name, value in environment.items() if not _FOREIGN.fullmatch(name)}
        folder = self._site.workdir if stdin else None
        return call(command, own, self._site.runner.command_timeout, stdin=stdin, cwd=folder)


def _resources(request: Request) -> dict[str, object]:
    options: dict[str, object] = {
        "partition": request.queue,
        "account": request.account,
        "nodes": request.nodes,
        "time": format_walltime(request.walltime_seconds),
        "constraint": _constraint(request.predicates),
        "exclusive": request.cpu_request == "whole",
    }
    if request.cpu_request == "exact" and request.nodes > 1:
        # One task to a CPU is what mpirun expects to find.
        options["ntasks-per-node"] = request.cpus
    elif request.cpu_request == "exact":
        options |= {"ntasks": 1, "cpus-per-task": request.cpus}
    if request.reserved_mib is not None:
        options["mem"] = f"{request.reserved_mib}M" if request.reserved_mib else "0"
    if scheduler := request.scheduler:
        written = {
            "mem": scheduler.mem and _slurm_memory(scheduler.mem),
            "gres": scheduler.gres,
            "qos": scheduler.qos,
            "tmp": scheduler.tmp,
            "ntasks-per-node": scheduler.ntasks_per_node,
        }
        options |= {name: value for name, value in written.items() if value}
    elif request.gpus:
        options["gres"] = f"gpu:{request.gpus}"
    return options


def _constraint(features: tuple[str, ...]) -> str:
    """Slurm allows parentheses only where they group something."""
    if all(re.fullmatch(r"[\w.&-]+", feature) for feature in features):
        return "&".join(dict.fromkeys(features))
    return all_of(features, "&")


def _slurm_memory(text: str) -> str:
    """Slurm reads neither `1.5g` nor `2Gi`."""
    text = text.strip()
    is_native = re.fullmatch(r"\d+[KMGT]?", text, re.IGNORECASE)
    return text if is_native else f"{-(-parse_memory(text, 'MB') // MIB)}M"


def _options(values: Mapping[str, object]) -> list[str]:
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in values.items()
        if value is not None and value is not False and value != ""
    ]


def _extra_words(extra: str) -> list[str]:
    try:
        words = [word for word in shlex.split(extra) if word != "#SBATCH"]
    except ValueError as error:
        raise InvalidInput(f"cannot read a scheduler's extra {extra!r}: {error}") from None
    # sbatch would take a word that belongs to no option for the script to run.
    for before, word in zip(["", *words], words, strict=False):
        if not word.startswith("-") and (not before.startswith("-") or "=" in before):
            raise InvalidInput(f"a scheduler's extra takes sbatch options, and {word!r} is none")
    return words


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
