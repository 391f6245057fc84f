"""Reads and checks a spec's `actions`."""

from collections.abc import Collection

import msgspec

from torc.model.workflow import Action
from torc.parsing.errors import SpecError, unknown
from torc.spec import fields, schema
from torc.spec.names import NameIndex

_JOB_TRIGGERS = ("on_jobs_ready", "on_jobs_complete")


def action(entry: schema.Action, jobs: NameIndex, schedulers: Collection[str]) -> Action:
    """An entry as a stored action, with its jobs found by name or pattern."""
    values = msgspec.structs.asdict(entry)
    patterns = values.pop("job_name_regexes")
    values["jobs"] = jobs.select(("jobs", "job_name_regexes"), entry.jobs, patterns)
    if entry.trigger_type not in _JOB_TRIGGERS:
        values["jobs"] = ()
    elif not values["jobs"]:
        raise SpecError(f"{entry.trigger_type!r} needs 'jobs' or 'job_name_regexes'")
    if entry.action_type == "run_commands":
        if not entry.commands:
            raise SpecError("'run_commands' needs 'commands'")
        fields.check_text("".join(entry.commands), "commands")
    elif entry.scheduler is None or entry.scheduler_type is None:
        raise SpecError("'schedule_nodes' needs both 'scheduler' and 'scheduler_type'")
    elif entry.scheduler not in schedulers:
        raise unknown("scheduler", entry.scheduler, schedulers, "scheduler")
    return Action(**values)
