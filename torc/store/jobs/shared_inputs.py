"""Stores a long list of inputs once, so that N jobs that read the same M records cost N + M."""

import threading
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from torc.model.graph import MOST_UNSHARED_INPUTS, JobDetails
from torc.store.connection.broker import Broker
from torc.store.layout.keys import Key
from torc.store.layout.rows import digest, encode

Inputs = tuple[tuple[int, ...], tuple[int, ...]]
"""The positions of files, and of user data."""

_MOST_CACHED = 5_000_000
"""Positions, in all the lists that a process keeps."""

_inputs_of = attrgetter("input_files", "input_user_data")


class SharedInputs:
    """Takes the long lists of inputs out of jobs' details, and collects them to be stored."""

    def __init__(self) -> None:
        self._digests: dict[object, tuple[str, Inputs]] = {}
        self._unsent: dict[str, str] = {}

    def pack(self, details: JobDetails) -> JobDetails:
        """Return details as a job's row has them."""
        if len(details.input_files) + len(details.input_user_data) <= MOST_UNSHARED_INPUTS:
            return details
        inputs: Inputs = _inputs_of(details)
        key = tuple(id(each) if len(each) > MOST_UNSHARED_INPUTS else each for each in inputs)
        if key not in self._digests:
            text = encode(inputs)
            self._digests[key] = digest(text), inputs  # Held, so that their ids stay theirs.
            self._unsent[self._digests[key][0]] = text.decode()
        name = self._digests[key][0]
        return replace(details, input_files=(), input_user_data=(), shared_inputs=name)

    def pack_all(self, details: list[JobDetails]) -> list[JobDetails]:
        """Return many jobs' details as their rows have them."""
        has_inputs = any(map(attrgetter("input_files"), details)) or any(
            map(attrgetter("input_user_data"), details)
        )
        return list(map(self.pack, details)) if has_inputs else details

    def take(self) -> dict[str, str]:
        """Return, by digest, the lists that were packed since the last call."""
        texts, self._unsent = self._unsent, {}
        return texts


class _Cache:
    """The lists that this process has read. A digest means the same list in every workflow."""

    def __init__(self) -> None:
        self.lists: dict[str, Inputs] = {}
        self._size = 0
        self._lock = threading.Lock()

    def add(self, name: str, inputs: Inputs) -> Inputs:
        """Keep a list of inputs under its name, and return the one that is kept."""
        with self._lock:
            if self._size > _MOST_CACHED:
                self.lists, self._size = {}, 0
            self._size += sum(map(len, inputs))
            return self.lists.setdefault(name, inputs)


_cache = _Cache()


def unpack(broker: Broker, workflow_id: int, details: JobDetails) -> JobDetails:
    """Put a row's list of inputs back. Jobs that share the list get one tuple object."""
    if (name := details.shared_inputs) is None:
        return details
    inputs = _cache.lists.get(name)
    if inputs is None:
        text = broker.call("HGET", broker.key(Key.SHARED_INPUTS, workflow_id), name)
        if text is None:  # The workflow is being deleted.
            return replace(details, shared_inputs=None)
        inputs = _cache.add(name, msgspec.json.decode(text, type=Inputs))
    return replace(details, input_files=inputs[0], input_user_data=inputs[1], shared_inputs=None)
