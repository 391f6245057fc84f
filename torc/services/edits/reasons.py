"""Says whether, and why, an edit makes a job run again."""

from collections.abc import Iterator, Sequence
from typing import Any

from torc.model.graph import JobDetails
from torc.model.workflow import File, UserData, WorkflowSettings
from torc.store.jobs.revised import Definition

NEW = "it is new"
DEPENDENCIES = "its dependencies changed"


def affects_every_job(old: WorkflowSettings, new: WorkflowSettings) -> bool:
    """Tell whether settings differ that are part of what each job does."""
    fields = ("env", "setup", "strict", "scratch")
    return any(getattr(old, field) != getattr(new, field) for field in fields)


def why_again(
    old: Definition, old_settings: WorkflowSettings, new: Definition, new_settings: WorkflowSettings
) -> str | None:
    """Name the first change to what a job does. Where and how soon it runs is no such change."""
    pairs = zip(_aspects(old, old_settings), _aspects(new, new_settings), strict=True)
    for (aspect, before), (_, after) in pairs:
        if before != after:
            return f"{aspect} changed"
    return None


def _aspects(job: Definition, settings: WorkflowSettings) -> Iterator[tuple[str, Any]]:
    profile, details = job.profile, job.details
    yield "its command", job.command
    yield "its environment", settings.env | dict(profile.env + details.env)
    yield "the setup", settings.setup
    yield "its working directory", details.workdir or profile.workdir
    yield "its invocation script", details.invocation_script or profile.invocation_script
    yield "its shell", profile.shell
    yield "`strict`", settings.strict if profile.strict is None else profile.strict
    yield "`scratch`", settings.scratch if profile.scratch is None else profile.scratch
    # The lengths come first, since tuples of unequal length are still compared item by item.
    reads = details.input_files, details.input_user_data
    yield "its inputs", (*map(len, reads), *reads)
    yield "its outputs", (details.output_files, details.output_user_data)


def users_of_changed(
    jobs: Sequence[JobDetails], files: dict[int, File], user_data: dict[int, UserData]
) -> dict[int, str]:
    """Find the jobs that use these files, which have another path, or this changed user data."""
    texts = {
        "files": {at: f"file {each.name!r} has another path" for at, each in files.items()},
        "user_data": {at: f"user data {each.name!r} changed" for at, each in user_data.items()},
    }
    reasons: dict[int, str] = {}
    for table, changed in texts.items():
        known: dict[int, str | None] = {}
        for index, details in enumerate(jobs if changed else ()):
            for used in (getattr(details, f"input_{table}"), getattr(details, f"output_{table}")):
                if id(used) not in known:
                    known[id(used)] = next(filter(None, map(changed.get, used)), None)
                if reason := known[id(used)]:
                    reasons.setdefault(index, reason)
    return reasons
