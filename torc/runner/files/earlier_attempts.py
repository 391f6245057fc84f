"""Finds the outputs that a job wrote in earlier attempts, which a retry need not write again."""

from collections.abc import Sequence
from functools import cached_property

from torc.files.clocks import FileClocks
from torc.files.declared import DeclaredFiles
from torc.files.fingerprints import tick_seconds
from torc.model.attempts import Claim, Outcome
from torc.model.digests import Digests, items_of
from torc.model.records import Result
from torc.runner.files.outputs import statuses_at
from torc.store import Store

_SLACK_SECONDS = 0.005
"""The broker keeps whole milliseconds, and is a little way off."""


class EarlierAttempts:
    """The attempts that a job has made since it last completed, with its present `--setup`."""

    def __init__(
        self,
        store: Store,
        files: DeclaredFiles,
        claim: Claim,
        sources: Digests,
        inputs: Sequence[str],
        setup_changed_at: float,
    ) -> None:
        """`sources` are those of the present attempt, and `inputs` the paths that it only reads."""
        self._store, self._files, self._claim = store, files, claim
        self._sources, self._inputs = sources, inputs
        self._setup_changed_at = setup_changed_at
        self._clocks = FileClocks(store.now)

    def wrote(self, place: int, path: str) -> bool:
        """Tell whether one of them, with the same definition and inputs, left this very output."""
        if (self._claim.run_id, self._claim.attempt_id) == (1, 1):
            return False
        items = [
            items_of(digests.outputs)[place]
            for result in self._results
            if (digests := result.measures.digests) and digests.has_sources_of(self._sources)
        ]
        if items and self._files.digest(path) in items:
            return True
        return self._lost_since is not None and any(
            min(status.st_mtime, status.st_ctime) - self._clocks.lead(path, status)
            >= self._lost_since - tick_seconds(status)
            for status in statuses_at(path)
        )

    @cached_property
    def _results(self) -> list[Result]:
        """Newest first."""
        results: list[Result] = []
        for result in self._store.results.read(self._claim.workflow_id, [self._claim.index]):
            results = [] if result.outcome == Outcome.COMPLETED else [result, *results]
        return [each for each in results if each.started_at > self._setup_changed_at]

    @cached_property
    def _lost_since(self) -> float | None:
        """When the first attempt began that left no digests, with nothing changed since.

        Such an attempt died with its runner, so only times can tell what it wrote.
        """
        # A reset, as after an edit of the spec, makes the attempts count from 1 again.
        since_reset = self._results[: self._claim.attempt_id - 1]
        starts = [result.started_at for result in since_reset if not result.measures.digests]
        changed_at = self._last_change() if starts else 0
        return min((start for start in starts if start >= changed_at), default=None)

    def _last_change(self) -> float:
        claim, edit_times = self._claim, self._store.edit_times
        details, times = claim.details, [0.0]
        for edits, positions in (
            (edit_times.all(claim.workflow_id, "job"), [claim.index]),
            (edit_times.all(claim.workflow_id, "file"), details.input_files + details.output_files),
            (
                edit_times.all(claim.workflow_id, "user_data"),
                set(details.input_user_data).difference(details.output_user_data),
            ),
        ):
            times += [edits[at] for at in positions if at in edits]
        for path in self._inputs:
            for status in self._files.statuses(path):
                times.append(status.st_ctime - self._clocks.lead(path, status) - _SLACK_SECONDS)
        return max(times)
