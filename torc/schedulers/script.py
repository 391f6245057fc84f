"""Writes the batch script that starts a runner. What users wrote is quoted onto one line."""

from collections.abc import Mapping
from typing import Any

from torc.model.workflow import WorkflowSettings
from torc.schedulers.backend import Backend
from torc.schedulers.quoting import join, quote
from torc.schedulers.request import Request

SCHEDULER_VARIABLE = "TORC_SCHEDULER"
"""Names the back end whose allocation a runner is in."""


def batch_script(
    backend: Backend[Any],
    workflow_id: int | str,
    workflow: WorkflowSettings,
    request: Request,
    variables: Mapping[str, str],
) -> str:
    """Return the script of an allocation, which exports `variables` and becomes a runner."""
    site = backend.site
    variables = {**variables, SCHEDULER_VARIABLE: site.kind}
    if site.config_file:
        variables["TORC_CONFIG"] = site.config_file
    runner = [*site.torc, "run", str(workflow_id), *_runner_flags(backend, request)]
    lines = [
        "#!/bin/bash",
        *(f"export {name}={quote(value)}" for name, value in sorted(variables.items())),
        f"cd {quote(site.workdir)} || exit",
        *backend.script_lines(workflow, request),
        # The scheduler's warning signal goes to this process alone, so the runner must be it.
        f"exec {join([*backend.runner_prefix(workflow, request), *runner])}",
    ]
    return "\n".join(lines) + "\n"


def _runner_flags(backend: Backend[Any], request: Request) -> list[str]:
    site, is_worker = backend.site, backend.is_worker(request)
    slots = request.max_parallel_jobs or site.max_parallel_jobs
    # The runner offers no more than it was granted. This keeps its own share from the jobs.
    limits_memory = request.reserved_mib and (is_worker or not slots)
    flags = {
        "--walltime": request.walltime_seconds,
        "--output-dir": site.output_dir,
        "--scheduler": request.scheduler and request.scheduler.name,
        "--placement": request.placement,
        "--num-cpus": is_worker and request.cpus,
        "--memory-gb": limits_memory and request.memory_mib and request.memory_mib / 1024,
        "--num-gpus": is_worker and request.gpus,
        "--max-parallel-jobs": slots,
        "--idle-timeout": is_worker and f"{site.runner.pool.idle_timeout:g}",
    }
    switches = {
        "--pilot": True,
        "--strict-scheduler": request.scheduler and backend.is_strict,
        "--declared-only": request.undeclared == "never",
        "--persistent": request.is_persistent,
        "--pin": site.pin,
    }
    return [
        *(switch for switch, is_on in switches.items() if is_on),
        *(f"{flag}={value}" for flag, value in flags.items() if value),
    ]
