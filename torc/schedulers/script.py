"""The batch script that starts a runner. Whatever users wrote is one quoted word on one line."""

import os
import shlex
from collections.abc import Iterable, Mapping

from torc.model.workflow import WorkflowSettings
from torc.schedulers.request import Request, Site


def quote(word: str) -> str:
    """Control characters are spelled out, so that no line of a word can pass for a directive."""
    if word.isprintable() and "#" not in word:
        return shlex.quote(word)
    plain = (chr(b) if chr(b).isalnum() and b < 128 else f"\\x{b:02x}" for b in os.fsencode(word))
    return "$'" + "".join(plain) + "'"


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def batch_script(
    site: Site,
    workflow_id: int | str,
    workflow: WorkflowSettings,
    request: Request,
    variables: Mapping[str, str],
) -> str:
    if site.config_file:
        variables = {**variables, "TORC_CONFIG": site.config_file}
    runner = [*site.torc, "run", str(workflow_id), *_runner_flags(site, request)]
    if request.worker_per_node and request.nodes > 1:
        runner = [*_on_every_node(request, workflow), *runner]
    lines = [
        "#!/bin/bash",
        *(f"export {name}={quote(value)}" for name, value in sorted(variables.items())),
        f"cd {quote(site.workdir)} || exit",
        # The scheduler's warning signal goes to this process alone, so the runner must be it.
        f"exec {join(runner)}",
    ]
    return "\n".join(lines) + "\n"


def _runner_flags(site: Site, request: Request) -> list[str]:
    slots = request.max_parallel_jobs or site.max_parallel_jobs
    is_worker = bool(request.placement) or site.kind == "lsf"
    # Neither LSF nor Slurm's --mem=0 tells a job how much memory it has.
    knows_memory = request.reserved_mib is not None and (is_worker or not slots)
    flags = {
        "--walltime": request.walltime_seconds,
        "--output-dir": site.output_dir,
        "--scheduler": request.scheduler and request.scheduler.name,
        "--placement": request.placement,
        "--num-cpus": is_worker and request.cpus,
        "--memory-gb": knows_memory and request.memory_mib and request.memory_mib / 1024,
        "--num-gpus": is_worker and request.gpus,
        "--max-parallel-jobs": slots,
        "--idle-timeout": is_worker and f"{site.runner.pool.idle_timeout:g}",
    }
    switches = {
        "--pilot": True,
        "--strict-scheduler": request.scheduler and site.runner.slurm.strict_scheduler_match,
        "--persistent": request.stays,
    }
    return [
        *(switch for switch, is_on in switches.items() if is_on),
        *(f"{flag}={value}" for flag, value in flags.items() if value),
    ]


def _on_every_node(request: Request, workflow: WorkflowSettings) -> list[str]:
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
