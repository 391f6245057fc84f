"""The three things that torc asks of a batch scheduler: submit, query and cancel."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple, Protocol

from torc.model.workflow import WorkflowSettings
from torc.schedulers.request import Request, Site
from torc.schedulers.script import join

Phase = Literal["pending", "active", "complete", "canceled", "failed", "unknown"]


class Submission(NamedTuple):
    command: list[str]
    script: str
    log: str
    """Where its output goes. `{id}` in the file's name stands for the scheduler's id."""

    def as_shell(self) -> str:
        return f"{join(self.command)} <<'SCRIPT'\n{self.script}SCRIPT"


class Sighting(NamedTuple):
    """What a scheduler says of one of its jobs."""

    id: str
    name: str
    phase: Phase
    reason: str = ""


class Backend(Protocol):
    misses_to_forget: int
    """How many listings in a row must lack a job before it counts as gone."""

    def prepare(
        self, workflow_id: int | str, workflow: WorkflowSettings, request: Request, name: str
    ) -> tuple[list[str], str]:
        """The command that takes a script on stdin, and the `log` of its Submission."""

    def submit(self, submission: Submission, environment: Mapping[str, str]) -> str:
        """Return the job's id. NoAnswer means that it may have been queued all the same."""

    def query(self, users: Collection[str]) -> list[Sighting]:
        """These users' jobs, recently ended ones too, from one call. Raises if it cannot know."""

    def cancel(self, ids: Collection[str]) -> None:
        """Jobs that have ended are no error."""


def backend_for(site: Site) -> Backend:
    if site.kind == "lsf":
        from torc.schedulers.lsf.backend import Lsf

        return Lsf(site)
    from torc.schedulers.slurm.backend import Slurm

    return Slurm(site)
