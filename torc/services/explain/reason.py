"""Defines an explanation, and the phrases that explanations share."""

from collections.abc import Iterable, Sequence

import msgspec

from torc.model.labels import Labels
from torc.model.records import Job, Runner

_MOST_NAMED = 3


class Reason(msgspec.Struct, frozen=True):
    """Why a job or a workflow is in its state, and what to do about it."""

    kind: str
    """A stable word for scripts. docs/monitoring.md lists them."""
    text: str
    advice: str = ""
    is_stuck: bool = False
    """Whether it goes on until somebody acts."""
    job_id: int | None = None
    """The job to look at: the root of a chain, or an example of many."""

    def after(self, opening: str, job_id: int | None = None) -> "Reason":
        """Make a sentence of a reason whose text is only a clause."""
        stop = "" if self.text.endswith((".", "?")) else "."
        return msgspec.structs.replace(
            self, text=f"{opening}{self.text}{stop}", job_id=self.job_id or job_id
        )


def name_job(job: Job) -> str:
    """Name a job by its id and name."""
    return f"job {job.id} {job.name!r}"


def name_runner(runner: Runner) -> str:
    """Name a runner by its id and host."""
    host = runner.offer.hostname
    return f"runner {runner.id} on {host}" if host else f"runner {runner.id}"


def name_labels(labels: Labels) -> str:
    """Name a label set."""
    return f"the label{'s' if len(labels) > 1 else ''} {','.join(labels)!r}"


def listed(items: Sequence[str]) -> str:
    """Join words as in `a, b and c`, or `a, b, c and 7 more`."""
    shown = list(items[:_MOST_NAMED])
    if len(items) > _MOST_NAMED:
        shown.append(f"{len(items) - _MOST_NAMED:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def jobs_are(count: int, which: str = "") -> str:
    """Return `1 job is` or `2 jobs are`, with `which` after the noun."""
    return f"1 job{which} is" if count == 1 else f"{count:,} jobs{which} are"


def command(*words: object, flags: Iterable[str] = ()) -> str:
    """Write a torc command that is safe to paste, whatever users' text it holds."""
    from shlex import join

    return f"`{join(['torc', *map(str, words), *flags])}`"


def run_command(workflow_id: int, labels: Labels) -> str:
    """Write the command that starts a runner with these labels for a workflow."""
    return command("run", workflow_id, flags=("--label", ",".join(labels)) if labels else ())
