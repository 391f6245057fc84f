"""Takes the digests of an attempt's inputs, once for jobs that start together with a long list.

Looking at N files for each of N jobs would take N * N. So one look at a long list serves the jobs
that start just after it. If a file changes in between, they record its older digest, and a rerun
takes them for changed, as it would if the file had changed while they ran.
"""

import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from torc.files.declared import DeclaredFiles, in_order, locate
from torc.files.provenance import MOST_ITEMS, condensed, long_list
from torc.model.digests import ABSENT
from torc.model.file_paths import nearest
from torc.model.graph import MOST_UNSHARED_INPUTS
from torc.model.workflow import File
from torc.runner.jobs.attempt import Attempt

_VALID_SECONDS_PER_FILE = 1e-4


class Inputs(NamedTuple):
    """The files that an attempt reads, as they were when it started."""

    paths: list[str]
    items: list[bytes]
    digest: bytes
    for_definition: list[str]
    """Their declared paths, as `paths_digest` takes them."""
    distinct: frozenset[str]


@dataclass
class _Look:
    """What was last found out about one list of input files, and how long that holds."""

    files: list[File]
    """Held, so that the list keeps its id."""
    inputs: Inputs | None = None
    valid_until: float = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class InputDigests:
    """Looks at the inputs of one runner's attempts. Any thread may call it."""

    def __init__(self) -> None:
        self._looks: dict[tuple[int, str], _Look] = {}
        self._lock = threading.Lock()

    def of(self, attempt: Attempt, files: DeclaredFiles) -> Inputs:
        """Return an attempt's inputs. May raise BrokerError."""
        assert attempt.declared
        listed = attempt.declared.inputs
        if len(listed) <= MOST_UNSHARED_INPUTS:
            return _look_at(attempt, files)
        look = self._look_for(listed, attempt.workdir)
        with look.lock:
            if look.inputs and time.monotonic() < look.valid_until:
                return look.inputs
            inputs = _look_at(attempt, files)
            # Any other reader waits for the writers of these files, so they are all written.
            outputs = dict.fromkeys((locate(attempt.workdir, each) for each in attempt.outputs), 1)
            if not (outputs and any(nearest(path, outputs) for path in inputs.paths)):
                look.inputs = inputs
                look.valid_until = time.monotonic() + len(listed) * _VALID_SECONDS_PER_FILE
            return inputs

    def _look_for(self, listed: list[File], workdir: str) -> _Look:
        key, now = (id(listed), workdir), time.monotonic()
        with self._lock:
            if key not in self._looks:
                looks = self._looks.items()
                self._looks = {k: it for k, it in looks if it.valid_until > now or it.lock.locked()}
            return self._looks.setdefault(key, _Look(listed))


def _look_at(attempt: Attempt, files: DeclaredFiles) -> Inputs:
    declared = in_order(attempt.inputs)
    paths = [locate(attempt.workdir, path) for path in declared]
    items = [files.digest(path) or ABSENT for path in paths]
    short = declared if len(declared) <= MOST_ITEMS else [long_list(declared)]
    return Inputs(paths, items, condensed(items), short, frozenset(paths))
