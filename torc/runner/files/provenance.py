"""Records what an attempt was made from, and fails one that did not write its outputs."""

import logging
import os
import posixpath
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from torc.files import provenance
from torc.files.declared import DeclaredFiles, in_order, locate
from torc.files.provenance import Definitions, condensed, data_digest
from torc.model.attempts import Outcome
from torc.model.digests import ABSENT, Digests
from torc.model.errors import BrokerError, NotFound
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.files import outputs
from torc.runner.files.earlier_attempts import EarlierAttempts
from torc.runner.files.fingerprint_cache import FingerprintCache
from torc.runner.files.outputs import Output
from torc.runner.files.shared_inputs import InputDigests, Inputs
from torc.runner.jobs import attempt_result
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.attempt_result import AttemptResult
from torc.store import Store

log = logging.getLogger(__name__)

T = TypeVar("T")

_LOOK_AGAIN_SECONDS = 0.2


class Provenance:
    """The file step that gives an attempt's result its `Digests`."""

    def __init__(self, store: Store, fingerprints: FingerprintCache) -> None:
        self._store, self._fingerprints = store, fingerprints
        self._inputs = InputDigests()
        self._definitions = WeakKeyDictionary[WorkflowRun, Definitions]()

    def before_start(self, attempt: Attempt) -> AttemptResult | None:
        """Take the digests of the definition and the inputs, and look at the old outputs."""
        if not attempt.declared:
            return None
        workflow = attempt.workflow
        if not (definitions := self._definitions.get(workflow)):
            definitions = self._definitions[workflow] = Definitions(workflow.settings)
        is_output = partial(workflow.records.is_output, workflow.workdir)
        files = DeclaredFiles(self._fingerprints.of(workflow.id), is_output)
        if inputs := _with_broker(attempt, self._inputs.of, attempt, files):
            attempt.start = Start(self._store, files, definitions, attempt, inputs)
        return None if attempt.start else AttemptResult(Outcome.UNSTARTED, 0)

    def after_end(self, attempt: Attempt, result: AttemptResult) -> AttemptResult:
        """Check the outputs of a command that succeeded, and take the digests of any that are new.

        Those of a failure tell a retry which outputs it need not write again.
        """
        if not attempt.declared:
            return result
        assert isinstance(attempt.start, Start)
        finished = _with_broker(attempt, attempt.start.finish, attempt, result)
        if finished is None and result.outcome is Outcome.COMPLETED:
            return attempt_result.of_stop(attempt, "stopped", 0)
        return finished or result


class Start:
    """How an attempt's declared files and user data were when its command started."""

    def __init__(
        self,
        store: Store,
        files: DeclaredFiles,
        definitions: Definitions,
        attempt: Attempt,
        inputs: Inputs,
    ) -> None:
        assert attempt.declared
        self._store, self._files = store, files
        self._inputs = inputs
        claim, outputs = attempt.claim, in_order(attempt.outputs)
        self._outputs = [Output(locate(attempt.workdir, path)) for path in outputs]
        paths = provenance.paths_digest(inputs.for_definition, outputs)
        self._sources = Digests(
            definitions.digest(claim.command, claim.profile, claim.details, paths),
            inputs.digest,
            b"",
            condensed([data_digest(record.data) for record in attempt.declared.user_data]),
        )

    def finish(self, attempt: Attempt, result: AttemptResult) -> AttemptResult:
        """Give the attempt its digests, and return its result. May raise BrokerError."""
        unwritten = [output for output in self._outputs if not output.was_written()]
        if result.outcome is Outcome.COMPLETED:
            unwritten = unwritten and self._still_owed(attempt, unwritten)
            if unwritten:
                result = attempt_result.of_missing_outputs([each.path for each in unwritten])
            elif attempt.leftovers and (cut := self._open_in(attempt.leftovers.open_files)):
                result, unwritten = attempt_result.of_outputs_cut_short(cut), self._outputs
            elif attempt.claim.run_id > 1 and attempt.claim.attempt_id == 1:
                self._warn_of_older_files(attempt)
        made = dict.fromkeys([output.path for output in self._outputs], ABSENT)
        for path in made.keys() - {output.path for output in unwritten}:
            made[path] = self._files.digest(path) or ABSENT
        inside = os.path.join(attempt.workflow.workdir, "")
        disks = {provenance.disk_digest(path) for path in made if not path.startswith(inside)}
        attempt.digests = replace(
            self._with_own_changes(attempt, made),
            outputs=b"".join([made[output.path] for output in self._outputs]),
            disks=b"".join(sorted(disks)),
        )
        return result

    def _still_owed(self, attempt: Attempt, unwritten: list[Output]) -> list[Output]:
        """Those that had to be written. They get a while to show: another node may have done it."""
        optional = _allowed_unchanged(attempt)
        places = {output.path: place for place, output in enumerate(self._outputs)}
        sources = [path for path in self._inputs.paths if path not in places]
        claim = attempt.claim
        since = attempt.workflow.settings.run_flags.setup_changed_at(claim.profile.labels)
        earlier = EarlierAttempts(self._store, self._files, claim, self._sources, sources, since)
        owed = [
            output
            for output in unwritten
            if not os.path.exists(path := output.path)
            or not (path in optional or earlier.wrote(places[path], path))
        ]
        while True:
            for output in owed:
                outputs.refresh(output.path)
            owed = [output for output in owed if not output.was_written()]
            if not owed or time.monotonic() > attempt.ended + outputs.timeout_seconds(owed[0].path):
                return owed
            time.sleep(_LOOK_AGAIN_SECONDS)

    def _warn_of_older_files(self, attempt: Attempt) -> None:
        """Only the user can tell whether the job no longer makes such a file, or has reused it."""
        for output in self._outputs:
            name = output.held_files and self._files.first_in(output.path, output.is_as_before)
            if name and output.path not in _allowed_unchanged(attempt):
                log.warning(
                    "Job %r did not write %s again, so a run from scratch may lack it. Let the "
                    "command empty that folder first, or give it `allow_unchanged: true`",
                    *(attempt.claim.name, os.path.join(output.path, name)),
                )

    def _open_in(self, open_files: set[str]) -> list[str]:
        return [each.path for each in self._outputs if os.path.realpath(each.path) in open_files]

    def _with_own_changes(self, attempt: Attempt, written: dict[str, bytes]) -> Digests:
        """A job that also writes an input is not made out of date by its own writing."""
        assert attempt.declared
        digests, details = self._sources, attempt.claim.details
        if not self._inputs.distinct.isdisjoint(written):
            items = [
                (self._files.digest(path) or ABSENT) if path in written else item
                for path, item in zip(self._inputs.paths, self._inputs.items, strict=True)
            ]
            digests = replace(digests, inputs=condensed(items))
        if own := set(details.output_user_data).intersection(details.input_user_data):
            rows = self._store.user_data.read(attempt.claim.workflow_id, own)
            now = {row.value.name: row.value for row in rows}
            records = [now.get(record.name, record) for record in attempt.declared.user_data]
            digests = replace(digests, user_data=condensed([data_digest(r.data) for r in records]))
        return digests


def _allowed_unchanged(attempt: Attempt) -> set[str]:
    assert attempt.declared
    paths = (file.path for file in attempt.declared.outputs if file.allow_unchanged)
    return {locate(attempt.workdir, posixpath.normpath(path)) for path in paths}


def _with_broker(attempt: Attempt, work: Callable[..., T], *args: object) -> T | None:
    """Ride out an outage. None if the attempt is stopped meanwhile, or its workflow is gone."""
    while True:
        try:
            return work(*args)
        except NotFound:
            return None
        except BrokerError:
            if attempt.stop:
                return None
            time.sleep(_LOOK_AGAIN_SECONDS)
