"""Says whether, and why, an edit makes a job run again."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import starmap
from typing import Any

from msgspec.structs import replace

from torc.model.graph import JobDetails, JobGraph
from torc.model.tokens import Token, refill, template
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
    # Release 0.1.0, whose workflows have no `folder`, did not record this.
    if new.details.follows_writers and not old.details.follows_writers and old_settings.folder:
        return DEPENDENCIES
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
    yield "`fail_if`", profile.fail_if
    yield "`pass_if`", profile.pass_if
    # The lengths come first, since tuples of unequal length are still compared item by item.
    reads = details.input_files, details.input_user_data
    yield "its inputs", (*map(len, reads), *reads)
    yield "its outputs", (details.output_files, details.output_user_data)


def is_refilled(old: Definition, new: Definition) -> bool:
    """Tell whether a job's command and script differ, but only in what has filled their tokens."""
    if not (new.details.command_tokens or new.details.script_tokens):
        return False
    before, after = _texts(old), _texts(new)
    return before != after and list(starmap(template, before)) == list(starmap(template, after))


def with_texts_of(old: Definition, new: Definition) -> Definition:
    """Return a job with the command and the invocation script of its stored form."""
    fields = ("invocation_script", "command_tokens", "script_tokens")
    details = replace(new.details, **{field: getattr(old.details, field) for field in fields})
    return new._replace(command=old.command, details=details)


class Tokens:
    """Fills tokens as a runner would, from the files and user data of an edited workflow."""

    def __init__(self, graph: JobGraph) -> None:
        self._graph = graph

    def fill(self, job: Definition) -> list[str]:
        """Return a job's command and invocation script as they would run."""
        filled = []
        for text, tokens in _texts(job):
            files = (self._files[each.name] for each in tokens if each.kind == "file")
            data = (self._data[each.name] for each in tokens if each.kind == "data")
            filled.append(refill(text, tokens, files, data))
        return filled

    @cached_property
    def _files(self) -> dict[str, File]:
        return {file.name: file for file in self._graph.files}

    @cached_property
    def _data(self) -> dict[str, UserData]:
        return {record.name: record for record in self._graph.user_data}


def _texts(job: Definition) -> list[tuple[str, Sequence[Token]]]:
    details = job.details
    script = details.invocation_script or ""
    return [(job.command, details.command_tokens), (script, details.script_tokens)]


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
