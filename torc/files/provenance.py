"""Computes the parts of a result's `Digests`, in the same way for a runner and for a rerun."""

import os
import socket
from collections.abc import Sequence
from typing import Any

import msgspec

from torc.files.digests import digest_of_bytes
from torc.files.fingerprints import status_of
from torc.model.digests import ITEM_BYTES, items_of
from torc.model.graph import JobDetails, JobProfile
from torc.model.workflow import WorkflowSettings

MOST_ITEMS = 16
"""More inputs than this share one digest, so that N jobs that read N files take N of space."""

_PART_BYTES = 6
_PARTS = ("its command", "its environment or setup", "the list of its files")
_encode = msgspec.json.Encoder(order="sorted").encode


class Definitions:
    """Computes the digests of the definitions of one workflow's jobs."""

    def __init__(self, settings: WorkflowSettings) -> None:
        self._settings = settings
        self._of_profile: dict[JobProfile, bytes] = {}

    def digest(self, command: str, profile: JobProfile, details: JobDetails, paths: bytes) -> bytes:
        """Return the digest of a job's command, its environment and its `paths_digest`.

        The command is the stored one. What fills its tokens is among the job's files and data.
        """
        if script := details.invocation_script or profile.invocation_script:
            command = f"{script} {command}"
        if details.env or details.workdir:
            setting = self._setting(profile, details)
        elif not (setting := self._of_profile.get(profile, b"")):
            setting = self._of_profile[profile] = self._setting(profile, details)
        return digest_of_bytes(command.encode())[:_PART_BYTES] + setting + paths

    def _setting(self, profile: JobProfile, details: JobDetails) -> bytes:
        settings = self._settings
        env = settings.env | dict(profile.env + details.env)
        strict = settings.strict if profile.strict is None else profile.strict
        facts = env, settings.setup, profile.shell, strict, details.workdir or profile.workdir
        return digest_of_bytes(_encode(facts))[:_PART_BYTES]


def changed_part(old: bytes, new: bytes) -> str:
    """Name the first part in which two digests of a definition differ."""
    ends = range(_PART_BYTES, len(new) + 1, _PART_BYTES)
    return next(part for part, end in zip(_PARTS, ends, strict=True) if old[:end] != new[:end])


def paths_digest(inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
    """Return the digest of which files a job declares, given their paths from `in_order`."""
    declared = inputs if len(inputs) <= MOST_ITEMS else [long_list(inputs)]
    return digest_of_bytes("\0".join([*declared, "", *outputs]).encode())[:_PART_BYTES]


def long_list(paths: Sequence[str]) -> str:
    """Condense more than MOST_ITEMS paths into one text, which `paths_digest` takes for them."""
    return digest_of_bytes("\0".join(paths).encode()).hex()


def data_digest(data: Any) -> bytes:
    """Return the item for a user data record's value."""
    return digest_of_bytes(_encode(data))[:ITEM_BYTES]


def condensed(items: Sequence[bytes]) -> bytes:
    """Join the items of a job's inputs or, if they are many, make one item of them."""
    joined = b"".join(items)
    return joined if len(items) <= MOST_ITEMS else digest_of_bytes(joined)[:ITEM_BYTES]


def first_difference(old: bytes, new: bytes, count: int) -> int | None:
    """Find which of `count` inputs differs between two `condensed` digests, if that can be told."""
    if count > MOST_ITEMS or len(old) != len(new):
        return None
    pairs = enumerate(zip(items_of(old), items_of(new), strict=True))
    return next((at for at, (was, now) in pairs if was != now), None)


def disk_digest(path: str) -> bytes:
    """Return the item for the disk of this machine on which a path is, or would be."""
    try:
        while not (status := status_of(path)) and (parent := os.path.dirname(path)) != path:
            path = parent
    except OSError:
        status = None
    return digest_of_bytes(_encode((socket.gethostname(), status and status.st_dev)))[:ITEM_BYTES]
