"""Reads and checks the settings of a workflow as a whole."""

import os
import re
from collections.abc import Callable
from typing import Any

import msgspec

from torc.model.failure_limit import failure_limit
from torc.model.sizes import check_size
from torc.model.workflow import ExecutionConfig, ResourceMonitor, Stdio, WorkflowSettings
from torc.parsing.errors import SpecError, at
from torc.parsing.scalars import Spelled, as_json
from torc.spec import fields, schema

_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGKILL")
_ONLY_IN_MODE = {
    "termination_signal": "direct",
    "sigterm_lead_seconds": "direct",
    "oom_exit_code": "direct",
    "srun_termination_signal": "slurm",
    "enable_cpu_bind": "slurm",
}
_SRUN_VALUES = {
    "srun_mpi": (r"[A-Za-z0-9+_.-]+", "pmix"),
    "srun_termination_signal": (r"(?:R:)?[A-Za-z0-9]+(?:@[0-9]+)?", "TERM@120"),
}
_OPTIONS_OF_SCHEDULERS = (
    "partition",
    "nodes",
    "walltime",
    "time",
    "mem",
    "gres",
    "name",
    "job-name",
)


def workflow_settings(
    spec: schema.Spec, fill: Callable[[str], str], warnings: list[str]
) -> WorkflowSettings:
    """Check a spec's top-level keys, and return them as the workflow's settings."""
    if spec.access_groups:
        cause = "'access_groups' is not supported; fence a team in with a namespace and a Redis ACL"
        raise SpecError(cause, "access_groups")
    if spec.enable_ro_crate:
        warnings.append("'enable_ro_crate' has no effect: torc keeps no RO-Crate records")
    elif any(file.identifier for file in spec.files):
        warnings.append("a file's 'identifier' has no effect: torc keeps no RO-Crate records")
    with at("metadata"):
        check_size(spec.metadata, "'metadata'")
        metadata = as_json(spec.metadata)
    with at("env"):
        env = {name: fill(value) for name, value in (spec.env or {}).items()}
    with at("setup"):
        setup = tuple(map(fill, [spec.setup] if isinstance(spec.setup, str) else spec.setup))
    with at("file_store"):
        file_store = _file_store(fill(spec.file_store)) if spec.file_store else None
    with at("execution_config"):
        execution_config = _execution_config(spec, warnings)
    with at("slurm_defaults"):
        slurm_defaults = _slurm_defaults(spec.slurm_defaults or {}, warnings)
    with at("max_failures"):
        max_failures = failure_limit(spec.max_failures)
    return WorkflowSettings(
        name=spec.name,
        description=spec.description,
        project=spec.project,
        metadata=metadata,
        submission_dir=os.getcwd(),
        env=dict(fields.environment(env)),
        setup=setup,
        file_store=file_store,
        execution_config=execution_config,
        resource_monitor=_resource_monitor(spec.resource_monitor, warnings),
        slurm_defaults=slurm_defaults,
        max_iterations=spec.dynamic_jobs.max_iterations,
        use_pending_failed=spec.use_pending_failed,
        max_failures=max_failures,
        strict=spec.strict,
        scratch=spec.scratch,
        compute_node_wait_for_new_jobs_seconds=spec.compute_node_wait_for_new_jobs_seconds,
        compute_node_ignore_workflow_completion=spec.compute_node_ignore_workflow_completion,
        compute_node_wait_for_healthy_database_minutes=(
            spec.compute_node_wait_for_healthy_database_minutes
        ),
    )


def stdio(written: fields.Stdio | None) -> Stdio | None:
    """Convert a `stdio` as it was written to the form that is stored."""
    return None if written is None else Stdio(written.mode, written.delete_on_success)


def _file_store(url: str) -> str:
    """Check that a URL means the same on every machine, and gives away no password."""
    found = re.fullmatch(r"([A-Za-z][A-Za-z0-9+_-]*)://([^/]*)(.*)", url)
    if found and re.search(":.*@", found[2]):
        raise SpecError("'file_store' must not hold a password, since others may read the broker")
    is_absolute = found and (not found[2] and found[3] if found[1] == "file" else found[2])
    if not is_absolute:
        raise SpecError(f"{url!r} is not a URL such as s3://bucket/folder or file:///mnt/folder")
    return url


def _execution_config(spec: schema.Spec, warnings: list[str]) -> ExecutionConfig:
    config = spec.execution_config
    if config is None:
        return ExecutionConfig()
    written = msgspec.structs.asdict(config) | {"stdio": stdio(config.stdio)}
    values: dict[str, Any] = {key: value for key, value in written.items() if value is not None}
    for key, mode in _ONLY_IN_MODE.items():
        if values.get(key, False) is not False and config.mode not in (mode, "auto"):
            raise SpecError(f"{key!r} needs mode {mode!r}, but the mode is {config.mode!r}", key)
    if config.limit_resources is False and config.mode == "slurm":
        cause = "'limit_resources' cannot be false in mode 'slurm', where srun sets the limits"
        raise SpecError(cause, "limit_resources")
    for key, (pattern, example) in _SRUN_VALUES.items():
        if key in values and not re.fullmatch(pattern, values[key]):
            raise SpecError(f"{key!r} must be one word like {example}, not {values[key]!r}", key)
    has_srun = config.mode != "direct" or any(a.start_one_worker_per_node for a in spec.actions)
    if config.srun_mpi and not has_srun:
        cause = "'srun_mpi' needs mode 'slurm' or an action with 'start_one_worker_per_node'"
        raise SpecError(cause, "srun_mpi")
    if config.termination_signal is not None:
        values["termination_signal"] = _signal(config.termination_signal, warnings)
    return ExecutionConfig(**values)


def _signal(written: str, warnings: list[str]) -> str:
    name = "SIG" + written.strip().upper().removeprefix("SIG")
    if name in _SIGNALS:
        return name
    warnings.append(f"the signal {written!r} is not one of {', '.join(_SIGNALS)}; using SIGTERM")
    return "SIGTERM"


def _resource_monitor(
    monitor: schema.ResourceMonitor | None, warnings: list[str]
) -> ResourceMonitor:
    if monitor is None:
        return ResourceMonitor()
    if monitor.metrics:
        warnings.append(
            "'resource_monitor.metrics' has no effect: CPU and memory are both recorded"
        )
    if monitor.generate_plots:
        warnings.append("'generate_plots' has no effect: `torc dashboard` plots each job's usage")
    jobs = monitor.jobs or monitor
    node = monitor.compute_node or schema.NodeMonitor()
    return ResourceMonitor(
        sample_interval_seconds=monitor.sample_interval_seconds,
        flush_interval_seconds=monitor.flush_interval_seconds,
        generate_plots=monitor.generate_plots,
        jobs=jobs.granularity if jobs.enabled else None,
        compute_node=node.granularity if node.enabled else None,
        compute_node_cpu=node.cpu,
        compute_node_memory=node.memory,
    )


def _slurm_defaults(
    written: dict[str, Any], warnings: list[str]
) -> dict[str, str | int | float | bool]:
    options: dict[str, str | int | float | bool] = {}
    for option, value in written.items():
        if option.lower() in _OPTIONS_OF_SCHEDULERS:
            raise SpecError(f"{option!r} belongs in a scheduler, not in 'slurm_defaults'", option)
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", option):
            cause = f"{option!r} must be a long option of sbatch, without the dashes in front"
            raise SpecError(cause, option)
        if isinstance(value, Spelled):
            value = value.value if isinstance(value.value, bool) else value.text
        if isinstance(value, str | int | float):
            options[option] = value
        else:
            warnings.append(
                f"'slurm_defaults.{option}' is skipped: it is not text, a number or a flag"
            )
    return options
