"""Encodes and decodes jobs, profiles and queue names. The Lua reads the same formats."""

import base64
import hashlib
import math
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

import msgspec

from torc.model.errors import InvalidInput
from torc.model.graph import JobDetails, JobProfile
from torc.model.labels import Labels
from torc.model.resources import Shape, split_gpus

RANKS = 2**14
"""A job's score is -(priority * RANKS + rank), so that the best one sorts first."""
NO_BARRIER = -1
DIGEST_IN_ROW = slice(2, 14)


class Heading(msgspec.Struct, array_like=True, gc=False):
    """A job's row up to its name."""

    profile: str
    score: int
    barrier: int
    id: int
    name: str


class JobRow(Heading):
    """A job as it is stored."""

    command: str
    details: JobDetails

    @property
    def priority(self) -> int:
        """The job's priority, which is stored as part of its score."""
        return priority_of(self.score)


def priority_of(score: int) -> int:
    """Extract the priority from a job's score."""
    return -score // RANKS


def rank_of(path_seconds: float) -> int:
    """Rank the path of work behind a job, in logarithmic steps of 0.2% so that any fits."""
    return min(int(math.log2(1 + path_seconds) * 400), RANKS - 1)


def encode(value: Any) -> bytes:
    """Encode a value as JSON, or raise InvalidInput for text that is not Unicode."""
    return encode_lines([value])[0]


def encode_lines(values: list[Any]) -> list[bytes]:
    """Encode each value as one line of JSON."""
    try:
        return _ENCODER.encode_lines(values).splitlines()
    except UnicodeEncodeError as error:
        raise InvalidInput(f"{error.object[:80]!r} is not valid Unicode text") from None


_ENCODER = msgspec.json.Encoder()


def digest(content: bytes) -> str:
    """A short name for some content, 12 characters long."""
    return base64.urlsafe_b64encode(hashlib.blake2b(content, digest_size=9).digest()).decode()


def profile_entry(profile: JobProfile) -> tuple[str, str]:
    """A profile's digest and text. The text starts with what the scripts need of it."""
    content = encode(profile)
    cancels = int(profile.cancel_on_blocking_job_failure)
    outlives_lease = int(profile.on_runner_lost == "hold")
    queue = queue_name(profile.shape, profile.labels)
    return digest(content), f"{queue} {cancels}{outlives_lease} {content.decode()}"


@lru_cache(maxsize=4096)
def read_profile(text: bytes) -> JobProfile:
    """Decode the text that `profile_entry` made."""
    return msgspec.json.decode(text.split(b" ", 2)[2], type=JobProfile)


def escape(text: str) -> str:
    """Percent-encode users' text, so that it has no character that separates fields here."""
    return quote(text, safe="", errors="surrogatepass")


def label_text(labels: Labels) -> str:
    """Join labels as a queue's name has them."""
    return ",".join(map(escape, labels))


@lru_cache(maxsize=256)
def queue_name(shape: Shape, labels: Labels) -> str:
    """Name a queue by all that a claim needs, as in `4:8192:0:1:3600:::vcs=1:gpu,windows`."""
    limits = ",".join(f"{escape(name)}={amount}" for name, amount in shape.limits)
    return (
        f"{shape.num_cpus}:{shape.memory_mib}:{shape.gpus}:{shape.num_nodes}:"
        f"{shape.runtime_seconds}:{escape(shape.scheduler)}:{escape(shape.placement)}:"
        f"{limits}:{label_text(labels)}"
    )


@lru_cache(maxsize=4096)
def read_queue_name(name: str) -> tuple[Shape, Labels]:
    """Parse what `queue_name` made."""
    cpus, memory, gpus, nodes, runtime, scheduler, placement, limits, labels = name.split(":")
    devices, share = split_gpus(float(gpus))
    pairs = (limit.split("=") for limit in limits.split(",") if limit)
    counted = tuple((unquote(limit), int(amount)) for limit, amount in pairs)
    amounts = int(cpus), int(memory), devices, int(nodes), int(runtime)
    shape = Shape(*amounts, unquote(scheduler), unquote(placement), counted, share)
    return shape, tuple(unquote(label) for label in labels.split(",") if label)
