"""Reads jobs, with their states and dependencies."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from torc.model.graph import JobProfile
from torc.model.records import AttemptId, Job, Queue, Verdict
from torc.model.states import JobStatus
from torc.store.connection.broker import Broker, missing_workflow
from torc.store.jobs.barriers import Dependencies, read_gates
from torc.store.jobs.chains import Chains, Upstreams, group_links
from torc.store.jobs.shared_inputs import unpack
from torc.store.layout.columns import Column, Ids
from torc.store.layout.keys import Key
from torc.store.layout.rows import Heading, JobRow, queue_name, read_profile
from torc.store.layout.state_codes import STATUS_OF, JobStates, StateCode
from torc.store.maintenance import finish_edit
from torc.util.batches import batches

JOBS_PER_CALL = 2048

decode_row = msgspec.json.Decoder(JobRow).decode
_decode_heading = msgspec.json.Decoder(Heading).decode


class JobReader:
    """Reads the jobs of any workflow of a namespace."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._rows = Column(broker, "jobs", "job")
        self._gates = Column(broker, "gates", "gate")

    def locate(self, job_id: int) -> tuple[int, int]:
        """The workflow id and index of a job."""
        return self._rows.locate(job_id)

    def ids(self, workflow_id: int) -> Ids:
        """Read the mapping from a workflow's job indexes to their ids."""
        return self._rows.ids(workflow_id)

    def get(self, job_id: int) -> Job:
        """Read one job by its id, or raise NotFound."""
        workflow_id, index = self.locate(job_id)
        if self._is_visible(workflow_id):
            for job in self.read(workflow_id, [index]):
                return job
        raise self._rows.missing(job_id)

    def states(self, workflow_id: int) -> JobStates:
        """Read the state of every job, at one byte each: the cheap way to filter or count."""
        key = self._broker.key
        record, codes, is_visible = self._broker.calls(
            [
                ("GET", key(Key.WORKFLOW, workflow_id)),
                ("GET", key(Key.STATES, workflow_id)),
                ("ZSCORE", key(Key.WORKFLOWS), workflow_id),
            ]
        )
        if not is_visible:
            raise missing_workflow(workflow_id)
        if finish_edit(self._broker, workflow_id, record):
            codes = self._broker.call("GET", key(Key.STATES, workflow_id))
        return JobStates((codes or b"").decode())

    def read(self, workflow_id: int, indexes: Iterable[int] | None = None) -> Iterator[Job]:
        """Yield these jobs in the order given, or all, leaving out deleted ones."""
        chosen = self.states(workflow_id).indexes() if indexes is None else indexes
        for batch in batches(chosen, JOBS_PER_CALL):
            jobs = self._read_batch(workflow_id, sorted(set(batch)))
            yield from (jobs[index] for index in batch if index in jobs)

    def running(self, workflow_id: int) -> list[Job]:
        """Read the jobs that have a runner now."""
        indexes = self._broker.call("HKEYS", self._broker.key(Key.OWNERS, workflow_id))
        return [job for job in self.read(workflow_id, sorted(map(int, indexes))) if job.runner_id]

    def headings(self, workflow_id: int, indexes: Sequence[int]) -> Iterator[tuple[int, Heading]]:
        """Yield the headings of the jobs at sorted indexes, deleted ones included."""
        for batch in batches(indexes, JOBS_PER_CALL):
            texts = self._rows.read(workflow_id, batch)
            yield from zip(texts, map(_decode_heading, texts.values()), strict=True)

    def parameters(
        self, workflow_id: int, indexes: Sequence[int]
    ) -> Iterator[tuple[int, Iterable[tuple[str, str]]]]:
        """Yield the names and values of the parameters of the jobs at sorted indexes."""
        for batch in batches(indexes, JOBS_PER_CALL):
            texts = self._rows.read(workflow_id, batch)
            rows = list(map(decode_row, texts.values()))
            digests = list({row.profile for row in rows})
            key = self._broker.key(Key.PROFILES, workflow_id)
            profiles = map(read_profile, self._broker.call("HMGET", key, *digests))
            names = dict(zip(digests, (each.parameter_names for each in profiles), strict=True))
            for index, row in zip(texts, rows, strict=True):
                yield index, zip(names[row.profile], row.details.parameter_values, strict=False)

    def first_ready(self, queue: Queue) -> int | None:
        """The index of the job that is claimed next from a queue."""
        key = self._broker.key(Key.QUEUE, queue.workflow_id, queue_name(queue.shape, queue.labels))
        return next(map(int, self._broker.call("ZRANGE", key, 0, 0)), None)

    def running_attempt(self, workflow_id: int, index: int) -> AttemptId | None:
        """The run and number of a job's running attempt. It keeps the run it began in."""
        running = self.running_claim(workflow_id, index)
        return running and running[1]

    def running_claim(self, workflow_id: int, index: int) -> tuple[str, AttemptId] | None:
        """Read the token of the claim on a job, and which attempt that is, if it is claimed."""
        owner = self._broker.call("HGET", self._broker.key(Key.OWNERS, workflow_id), index)
        if owner is None:
            return None
        runner_id, _, token = owner.split(maxsplit=2)
        attempt = self._broker.call("HGET", self._broker.key(Key.ATTEMPTS, int(runner_id)), token)
        return (token.decode(), AttemptId(*map(int, attempt.split()[2:4]))) if attempt else None

    def find(self, workflow_id: int, names: Sequence[str]) -> dict[str, int]:
        """The indexes of those names that exist. The first call indexes the workflow's names."""
        self._index_names(workflow_id)
        key = self._broker.key(Key.NAMES, workflow_id)
        found: dict[str, int] = {}
        for part in batches(names, JOBS_PER_CALL):
            indexes = zip(part, self._broker.call("HMGET", key, *part), strict=True)
            found |= {name: int(index) for name, index in indexes if index}
        return found

    def profiles(self, workflow_id: int) -> dict[str, JobProfile]:
        """Read, by digest, all the profiles that a workflow's jobs have or once had."""
        flat = self._broker.call("HGETALL", self._broker.key(Key.PROFILES, workflow_id))
        pairs = zip(flat[::2], flat[1::2], strict=True)
        return {digest.decode(): read_profile(text) for digest, text in pairs}

    def upstream(self, workflow_id: int, index: int) -> Sequence[int]:
        """What one job depends on, without reading the whole graph."""
        spans = Upstreams(self._broker, workflow_id).spans(index)
        return [job for span in spans for job in range(*span)]

    def chains(self, workflow_id: int, states: JobStates) -> Chains:
        """Prepare to follow a workflow's dependencies upstream, in these states."""
        return Chains(self._broker, workflow_id, states)

    def group_links(self, workflow_id: int, group_of: list[int]) -> set[tuple[int, int]]:
        """Each pair of groups where a job of the second depends on one of the first.

        `group_of` has a number for each job index. Jobs that were added since are left out.
        """
        return group_links(self._broker, workflow_id, group_of)

    def dependencies(self, workflow_id: int) -> Dependencies:
        """Read the whole dependency graph of a workflow."""
        return Dependencies(read_gates(self._gates.scan(workflow_id)))

    def explain(self, workflow_id: int, index: int, runner_ids: Sequence[int]) -> list[Verdict]:
        """Ask why each of these active runners has not claimed a job."""
        verdicts = []
        for batch in batches(runner_ids, 50):
            args = {"workflow": workflow_id, "index": index, "runners": batch}
            for runner_id, obstacle, reserved, ahead in self._broker.run("explain", args):
                verdicts.append(Verdict(int(runner_id), obstacle.decode(), bool(reserved), ahead))
        return verdicts

    def _is_visible(self, workflow_id: int) -> bool:
        return bool(self._broker.call("ZSCORE", self._broker.key(Key.WORKFLOWS), workflow_id))

    def _index_names(self, workflow_id: int) -> None:
        while self._broker.run("index_names", {"workflow": workflow_id}):
            pass

    def _read_batch(self, workflow_id: int, indexes: list[int]) -> dict[int, Job]:
        texts = self._rows.read(workflow_id, indexes)
        rows = {index: decode_row(text) for index, text in texts.items()}
        digests = list({row.profile for row in rows.values()})
        args = {"workflow": workflow_id, "indexes": list(rows), "profiles": digests}
        codes, profile_texts, extras = self._broker.run("read_jobs", args)
        profiles = dict(zip(digests, map(read_profile, profile_texts), strict=True))
        jobs = {
            index: Job(
                row.id,
                workflow_id,
                index,
                row.name,
                row.command,
                STATUS_OF[code],
                row.priority,
                profiles[row.profile],
                unpack(self._broker, workflow_id, row.details),
                is_stopping=code == StateCode.STOPPING,
            )
            for (index, row), code in zip(rows.items(), codes.decode(), strict=True)
            if code in STATUS_OF
        }
        for index, attempt, retries, runner_id, started, retry_at in extras:
            is_ahead = jobs[index].status is JobStatus.READY
            jobs[index] = msgspec.structs.replace(
                jobs[index],
                attempt_id=attempt,
                retries_used=retries,
                runner_id=None if is_ahead else runner_id or None,
                started_at=None if is_ahead else started / 1000 or None,
                claimed_by=runner_id or None if is_ahead else None,
                retry_at=retry_at / 1000 or None,
            )
        return jobs
