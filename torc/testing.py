"""A broker in memory, for unit tests of orchestrators. It runs torc's own scripts on fakeredis."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

from redis.connection import AbstractConnection

from torc.client.builder import WorkflowBuilder
from torc.compat.connection import IN_MEMORY
from torc.compat.default_api import DefaultApi
from torc.model.attempts import Claim, Measures, Offer, Outcome, Report
from torc.model.errors import NotFound
from torc.model.records import Job
from torc.model.resources import Capacity
from torc.runner.jobs.environment import LINEAGE_VARIABLE
from torc.spec import load_spec, spec_from_data
from torc.store import Session, Store
from torc.store.connection.broker import nonce

try:
    from fakeredis import FakeRedisConnection, FakeServer
except ImportError as error:
    raise ImportError("torc.testing needs `pip install '.[testing]'` in torc's clone") from error

_HEALTHY = b"redis_version:7.4.0\r\nmaxmemory_policy:noeviction\r\n"


class RunnerLost(BaseException):
    """Raise this while playing a job to have it killed there. It is then ready to run again."""


class MemoryBroker:
    """While it is open as a context manager, `make_api` and `Orchestrator.from_env` reach it."""

    def __init__(self) -> None:
        self.url = f"memory://{nonce()}"
        self.store = Store(_MemoryEndpoint(self.url))
        self.api = DefaultApi(self.url)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.enter_context(patch.dict(IN_MEMORY, {self.url: self.store}))
        self._cleanup.enter_context(_variables({"TORC_API_URL": self.url}))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        self.store.close()

    def create(self, spec: str | Path | Mapping[str, Any] | WorkflowBuilder) -> int:
        """Create and start a workflow, from a spec's path or its data. Returns its id."""
        if isinstance(spec, WorkflowBuilder):
            return self.store.workflows.create(spec.graph())
        loaded = spec_from_data(spec) if isinstance(spec, Mapping) else load_spec(spec)
        return self.store.workflows.create(loaded.graph)

    def jobs(self, workflow_id: int) -> dict[str, Job]:
        """By name, in the order of their creation."""
        return {job.name: job for job in self.store.jobs.read(workflow_id)}

    def run(self, workflow_id: int, play: Callable[[Claim], object]) -> list[str]:
        """Call `play` in place of each job until none is ready. Returns their names in order."""
        names = []
        while any(queue.ready for queue in self.store.workflows.queues(workflow_id)):
            with self.next_job(workflow_id) as job:
                names.append(job.name)
                play(job)
        return names

    @contextmanager
    def next_job(self, workflow_id: int) -> Iterator[Claim]:
        """Play the next ready job, whatever its labels, with its variables in `os.environ`.

        The job fails on `sys.exit` with an error, and on any other exception, which is raised on.
        """
        session, claim = self._claim(workflow_id)
        outcome, code, began = Outcome.FAILED, 1, time.monotonic()
        try:
            with _variables(self._environment(claim)):
                yield claim
            outcome, code = Outcome.COMPLETED, 0
        except SystemExit as stop:
            code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
            outcome = Outcome.FAILED if code else Outcome.COMPLETED
        except RunnerLost:
            outcome = Outcome.LOST
        finally:
            report = Report(claim, outcome, Measures(code, time.monotonic() - began))
            session.exchange([report], claim=False)
            session.leave()
            self.store.maintain()

    def _claim(self, workflow_id: int) -> tuple[Session, Claim]:
        ready = [queue for queue in self.store.workflows.queues(workflow_id) if queue.ready]
        for queue in sorted(ready, key=lambda queue: -(queue.top_priority or 0)):
            shape = queue.shape
            capacity = Capacity(None, None, shape.num_gpus, shape.num_nodes, max_parallel_jobs=1)
            offer = Offer(capacity, queue.labels, workflow_id, None, placement=shape.placement)
            session = self.store.runners.join(offer, None)
            for claim in session.exchange().claims:
                return session, claim
            session.leave()
        raise NotFound(f"no job of workflow {workflow_id} is ready to run")

    def _environment(self, claim: Claim) -> dict[str, str | None]:
        settings = self.store.workflows.get(claim.workflow_id).settings
        return {
            **settings.env,
            **dict(claim.profile.env + claim.details.env),
            "TORC_WORKFLOW_ID": str(claim.workflow_id),
            "TORC_JOB_ID": str(claim.job_id),
            "TORC_JOB_NAME": claim.name,
            "TORC_RUN_ID": str(claim.run_id),
            "TORC_ATTEMPT_ID": str(claim.attempt_id),
            LINEAGE_VARIABLE: claim.details.lineage,
        }


@contextmanager
def _variables(values: Mapping[str, str | None]) -> Iterator[None]:
    """None removes a variable."""
    with patch.dict(os.environ):
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        yield


class _MemoryEndpoint:
    allow_eviction = False

    def __init__(self, url: str) -> None:
        self.display = url
        self._server = FakeServer()

    def connect(self, key: str) -> AbstractConnection:
        connection = _Connection(server=self._server, protocol=2)
        connection.connect()
        return connection

    def environment(self) -> dict[str, str]:
        return {"TORC_API_URL": self.display}


class _Connection(FakeRedisConnection):
    """Makes up for what fakeredis lacks: the flags on a script's first line, and INFO."""

    def send_command(self, *words: Any, **options: Any) -> None:
        if words[0] == b"EVAL":
            words = (b"EVAL", f"--{words[1]}", *words[2:])
        elif words[0] == "INFO":
            words = ("ECHO", _HEALTHY)
        super().send_command(*words, **options)  # type: ignore[no-untyped-call]
