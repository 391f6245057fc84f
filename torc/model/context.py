"""Defines the values that say where a workflow's jobs run, and in which environment."""

from torc.model.labels import Labels
from torc.model.value import Value

DEFAULT_OUTPUT_DIR = "torc_output"
OWNERS_FOLDER = "log_owners"
"""Every output folder has it, so it also tells one from a user's folder."""


class Folder(Value, frozen=True):
    """A workflow's folder, with what tells it from another folder at the same path.

    `torc.files.folders` makes and checks these.
    """

    path: str
    hostname: str = ""
    """The machine that identified it. Empty if only its path is known."""
    inode: int = 0
    attribute: str | None = None
    """The random word in its extended attribute."""
    marker: str | None = None
    """The word in its marker file, if it could have no attribute but could be written to."""


class KeptSetup(Value, frozen=True):
    """A `--setup` that a workflow remembers."""

    commands: tuple[str, ...] = ()
    folder: str | None = None
    """Where it was typed, since it may name files by relative paths."""
    labels: Labels = ()
    """Those of the runner that was given it. Only runners with the same ones run it."""
    changed_at: float = 0
    """When it replaced other commands, or none. Results from before then are out of date."""
    host: str | None = None
    """Set if it came with `torc run ID`. Only the workflow's own runners on that host run it."""

    def may_apply_to(self, job_labels: Labels) -> bool:
        """Tell whether the runners that run it can take a job with these labels."""
        return set(job_labels) <= set(self.labels) if job_labels else not self.labels


class RunFlags(Value, frozen=True):
    """The flags of `torc run` that a workflow keeps for its later runs."""

    output_dir: str | None = None
    """An absolute path."""
    setups: tuple[KeptSetup, ...] = ()
    """At most one for each set of labels and host."""

    def setup_for(self, labels: Labels, host: str | None = None) -> KeptSetup:
        """Return the setup of the runners with these labels. It has no commands if none is kept."""
        by_host = {each.host: each for each in self.setups if each.labels == labels}
        return by_host.get(host) or by_host.get(None) or KeptSetup()

    def setup_changed_at(self, job_labels: Labels) -> float:
        """Return when a setup that may apply to a job with these labels last changed, or 0."""
        return max((s.changed_at for s in self.setups if s.may_apply_to(job_labels)), default=0)
