"""Defines what a runner that is away says to a process at home."""

import msgspec

from torc.files.transfer.exchange import Offer
from torc.files.transfer.local_folder import Entry


class Delivery(msgspec.Struct, frozen=True):
    """The manifest of what one attempt sends home."""

    index: int
    job_id: int
    run_id: int
    attempt_id: int
    outputs: list[str]
    """The names that the job declares."""
    entries: list[Entry]
    """All that is at and below them."""
    logs: list[Entry]
    """Each has its suffix for a name."""
    is_large: bool = False
    """Whether the workflow's logs go into subfolders."""


class Snapshot(msgspec.Struct, frozen=True):
    """The manifest of the inputs that a file store holds for one run of a workflow."""

    run_id: int
    names: list[str]
    entries: list[Entry]


class Request(msgspec.Struct, frozen=True, tag=True):
    """Names a workflow. It names no path, so that home gives and takes only declared files."""

    workflow_id: int
    origin: str


class ListInputs(Request, frozen=True):
    """Asks for an `Offer` of a job's inputs, whose manifest is a list of entries."""

    index: int


class Deliver(Request, frozen=True):
    """Asks home to fetch and place an offer, whose manifest is a `Delivery`."""

    token: str
    offer: Offer


class Collect(Request, frozen=True):
    """Asks home to fetch and place the deliveries that wait in the file store."""


AnyRequest = ListInputs | Deliver | Collect
