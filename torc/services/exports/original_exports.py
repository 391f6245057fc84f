"""Brings an export of the original Torc into the form of torc's own."""

import logging
from typing import Any

import msgspec
from msgspec.structs import replace

from torc.model.errors import InvalidInput
from torc.services.exports.format import Export, Record
from torc.spec import schema, spec_from_data

log = logging.getLogger(__name__)

_RENAMED = {"resource_monitor_config": "resource_monitor"}
# Older versions hold these as JSON inside a string.
_NESTED = ("metadata", "env", "execution_config", "resource_monitor", "slurm_defaults")


def modernized(export: Export) -> Export:
    """Settings, schedulers and handlers are written as in a spec, so they are read as one."""
    written = {_RENAMED.get(key, key): value for key, value in export.workflow.items()}
    written |= {key: _unpacked(written[key], key) for key in _NESTED if key in written}
    tree = _known(written, schema.Spec) | {
        "jobs": [],
        "slurm_schedulers": [_known(each, schema.Scheduler) for each in export.slurm_schedulers],
        "failure_handlers": [
            {"name": each.get("name"), "rules": _unpacked(each.get("rules"), "rules")}
            for each in export.failure_handlers
        ],
    }
    if tree.pop("access_groups", None):
        log.warning("the export's access groups are left out; use a namespace and a Redis ACL")
    loaded = spec_from_data(tree, skip_checks=True)
    for warning in loaded.warnings:
        log.warning("%s", warning)
    graph = loaded.graph
    folder = {"submission_dir": written.get("submission_directory")}
    schedulers = _with_ids(export.slurm_schedulers, graph.schedulers)
    names = {each["id"]: each["name"] for each in schedulers}
    return replace(
        export,
        workflow=msgspec.to_builtins(graph.settings) | folder,
        slurm_schedulers=schedulers,
        failure_handlers=_with_ids(export.failure_handlers, graph.failure_handlers),
        # A local scheduler changes nothing about a job.
        jobs=[
            job if job.scheduler_id in names else replace(job, scheduler_id=None)
            for job in export.jobs
        ],
        workflow_actions=[
            _action(each, names) for each in export.workflow_actions if not each.get("is_recovery")
        ],
    )


def _known(record: Record, kind: type[msgspec.Struct]) -> Record:
    return {key: value for key, value in record.items() if key in kind.__struct_fields__}


def _unpacked(value: Any, key: str) -> Any:
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except msgspec.DecodeError as error:
        raise InvalidInput(f"{key!r} in the export is not JSON: {error}") from None


def _with_ids(records: list[Record], values: list[Any]) -> list[Record]:
    pairs = zip(records, values, strict=True)
    return [{"id": record.get("id"), **msgspec.to_builtins(value)} for record, value in pairs]


def _action(record: Record, scheduler_names: dict[int, str]) -> Record:
    config = msgspec.convert(_unpacked(record.get("action_config", {}), "action_config"), Record)
    action = record | {key: value for key, value in config.items() if value is not None}
    if action.get("action_type") == "schedule_nodes":
        scheduler_id = msgspec.convert(action.get("scheduler_id"), int)
        if scheduler_id not in scheduler_names:
            raise InvalidInput(f"an action needs scheduler {scheduler_id}, which is not exported")
        action["scheduler"] = scheduler_names[scheduler_id]
    return action
