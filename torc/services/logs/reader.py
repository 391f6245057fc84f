"""Reads a job's output from any machine: from its file, else its runner, else the stored tail."""

import time
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec.structs import replace

from torc.files.folders import sees_folder
from torc.model.errors import NotFound
from torc.model.records import Job, Result
from torc.model.states import JobStatus
from torc.runner.logs.chunks import CHUNK_BYTES, Chunk, LogRequest, Stream, read_chunk
from torc.runner.logs.files import TAIL_BYTES
from torc.runner.logs.names import SUFFIXES, has_logs_of, home_output_dir
from torc.runner.monitoring import series
from torc.runner.monitoring.usage import Point
from torc.store import Store

_FOLLOW_SECONDS = 0.25
_decode_reply = msgspec.msgpack.Decoder(Chunk | None).decode


class LogUnavailable(NotFound):
    """The attempt ran, but its output was not kept or cannot be reached from here."""


class AttemptLog:
    """The output and samples of one attempt. Without `attempt_id`, of the job's newest."""

    def __init__(
        self, store: Store, job_id: int, attempt_id: int | None = None, run_id: int | None = None
    ) -> None:
        self._store = store
        self.job = job = store.jobs.get(job_id)
        workflow = store.workflows.get(job.workflow_id)
        self._created_at = workflow.created_at
        self._settings = workflow.settings
        self._stdio = job.profile.stdio or workflow.settings.execution_config.stdio
        self.result: Result | None = None
        """None while it runs."""
        self.is_tail = False
        """Whether the last read could give only the end that the broker keeps."""
        running = job.runner_id and store.jobs.running_attempt(job.workflow_id, job.index)
        current_run = running.run if running else workflow.run_id
        if job.runner_id and attempt_id in (None, job.attempt_id) and run_id in (None, current_run):
            self.run_id, self.attempt_id, runner_id = current_run, job.attempt_id, job.runner_id
        else:
            self.result = result = _find_result(store, job, attempt_id, run_id)
            self.run_id, self.attempt_id = result.run_id, result.attempt_id
            runner_id = result.runner_id
        self.runner = next(iter(store.runners.read([runner_id])), None)

    def chunk(self, stream: Stream = "stdout", offset: int = 0) -> Chunk:
        """A bounded piece, from `offset` on; a negative one counts from the end.

        Its data is empty at the end. Raises LogUnavailable.
        """
        job, runner, result = self.job, self.runner, self.result
        ids = (job.workflow_id, job.id, self.run_id, self.attempt_id)
        place = result.measures.log_place if result else None
        request = LogRequest(*ids, stream, offset, place, self._created_at)
        nothing = Chunk(b"", max(offset, 0))
        self.is_tail = False
        folder = runner.offer.output_dir if runner else ""
        is_live = stream == "samples" and result is None
        if folder and not is_live and (chunk := read_chunk(request, folder)):
            return chunk
        if result and sees_folder(self._settings):  # Logs that have come home are never packed.
            home = home_output_dir(self._settings)
            if chunk := read_chunk(replace(request, place=None), home):
                return chunk
        reply = None
        if runner and runner.is_active:
            reply = self._store.runners.ask(runner.id, msgspec.json.encode(request))
        if reply and (chunk := _decode_reply(reply)):
            assert isinstance(chunk, Chunk)
            return chunk
        if stream == "samples":
            return nothing
        return self._without_file(request, runner_answers=bool(reply))

    def read(
        self, stream: Literal["stdout", "stderr"] = "stdout", offset: int = 0, follow: bool = False
    ) -> Iterator[bytes]:
        """Yield the output from `offset` on, in pieces. With `follow`, until the attempt ends."""
        last_read = b""
        while True:
            was_over = self.result is not None
            try:
                chunk = self.chunk(stream, offset)
            except LogUnavailable:
                if not (follow and self.refresh() and not was_over):
                    raise
                continue
            if self.is_tail and last_read:
                yield from filter(None, [_beyond(last_read, self._tail())])
                return
            if chunk.data:
                last_read = (last_read + chunk.data)[-TAIL_BYTES:]
                yield chunk.data
            offset = chunk.end
            if len(chunk.data) < CHUNK_BYTES:
                if was_over or not follow:
                    return
                if not self.refresh():
                    time.sleep(_FOLLOW_SECONDS)

    def samples(self) -> list[Point]:
        """Return the usage samples of a running job, or of one that recorded a time series."""
        content = self.chunk("samples").data
        return series.decode(content) if content else []

    def refresh(self) -> bool:
        """Look whether the attempt has ended, and say so."""
        if self.result is None:
            job = self._store.jobs.get(self.job.id)
            if job.runner_id != self.job.runner_id or job.started_at != self.job.started_at:
                self.result = _find_result(self._store, job, self.attempt_id, self.run_id)
        return self.result is not None

    def _tail(self) -> bytes:
        assert self.result
        return f"{self.result.measures.tail}\n".encode()

    def _without_file(self, request: LogRequest, runner_answers: bool) -> Chunk:
        """Tell a log that is empty from one that was not kept, or that is out of reach."""
        runner, result, stdio = self.runner, self.result, self._stdio
        position = 0 if request.stream == "stdout" else 1
        sizes = result.measures.log_sizes if result else None
        offset = max(request.offset, 0)
        if sizes:
            is_empty, has_other = offset >= sizes[position], any(sizes)
        else:  # It still runs, or its result has no sizes.
            is_empty = runner_answers or self._sees_its_folder()
            has_other = is_empty and bool(result) and self._has_sibling(request)
        if result and result.measures.tail and not (is_empty and has_other):
            self.is_tail = True
            tail = self._tail()
            return Chunk(tail[request.offset :], len(tail))
        subject = f"the {request.stream} of job {self.job.id}"
        if SUFFIXES[stdio.mode][position] is None:
            raise LogUnavailable(f"{subject} was not kept, since its stdio mode is {stdio.mode}")
        is_deleted = result and stdio.delete_on_success and result.status is JobStatus.COMPLETED
        if is_empty and (sizes or not is_deleted):
            return Chunk(b"", offset)
        if is_deleted:
            raise LogUnavailable(f"{subject} was not kept, since it has stdio.delete_on_success")
        if not runner:
            raise LogUnavailable(f"{subject} was written by a runner that is no longer known")
        state = "does not answer" if runner.is_active else "has left"
        state = "lacks it too" if runner_answers else state
        raise LogUnavailable(
            f"{subject} was written to {runner.offer.output_dir} on {runner.offer.hostname}; it "
            f"cannot be found from here, and its runner {state}"
        )

    def _sees_its_folder(self) -> bool:
        folder = self.runner.offer.output_dir if self.runner else ""
        return bool(folder) and has_logs_of(folder, self.job.workflow_id, self._created_at)

    def _has_sibling(self, request: LogRequest) -> bool:
        """Whether the tail came from the other stream, so that this one is simply empty."""
        other = replace(request, stream="stdout" if request.stream == "stderr" else "stderr")
        assert self.runner
        if read_chunk(other, self.runner.offer.output_dir):
            return True
        reply = self._store.runners.ask(self.runner.id, msgspec.json.encode(other))
        return bool(reply and _decode_reply(reply))


def _beyond(read: bytes, tail: bytes) -> bytes:
    """The tail, less whatever of its start ended what was read."""
    overlap = next(size for size in range(len(read), -1, -1) if read.endswith(tail[:size]))
    return tail[overlap:]


def _find_result(store: Store, job: Job, attempt_id: int | None, run_id: int | None) -> Result:
    results = list(store.results.read(job.workflow_id, [job.index]))
    for result in reversed(results):
        if attempt_id in (None, result.attempt_id) and run_id in (None, result.run_id):
            return result
    if not results and not job.runner_id:
        raise NotFound(f"job {job.id} has not run; it is {job.status}")
    known = ", ".join(f"{result.attempt_id} of run {result.run_id}" for result in results[-10:])
    raise NotFound(
        f"job {job.id} has no such attempt; those that have ended are: {known or 'none'}"
    )
