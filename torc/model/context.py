"""The values that say where a workflow's jobs run, and in which environment."""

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


class RunFlags(Value, frozen=True):
    """The flags of `torc run` that a workflow keeps for its later runs."""

    output_dir: str | None = None
    """An absolute path."""
    setup: tuple[str, ...] = ()
    setup_dir: str | None = None
    """Where `setup` was typed, since it may name files by relative paths."""
    setup_labels: Labels = ()
    """The labels of the runner that was given `setup`. Only runners with the same ones run it."""
