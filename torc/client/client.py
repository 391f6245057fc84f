"""The client. Each of its bases holds the calls of one topic."""

import threading
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from torc.services.checks import checked_labels
from torc.services.fleet.runners import Runners
from torc.services.jobs.editing import Jobs
from torc.services.jobs.results import Results
from torc.services.reruns.resets import Rerunning
from torc.services.workflows.creation import Creating
from torc.services.workflows.events import Following
from torc.services.workflows.lifecycle import Workflows
from torc.services.workflows.tables import FailureHandlers, Files, Requirements, UserDataRows

if TYPE_CHECKING:
    from torc.autoscale.allocations.ledger import Allocation
    from torc.runner.options import RunSummary
    from torc.services.explain import Reason


class Client(Creating, Workflows, Rerunning, Jobs, Results, Following, Runners):
    """Creates, runs and inspects workflows. One client may be shared between threads."""

    @cached_property
    def files(self) -> Files:
        return Files(self.store, self.store.files)

    @cached_property
    def user_data(self) -> UserDataRows:
        return UserDataRows(self.store, self.store.user_data)

    @cached_property
    def requirements(self) -> Requirements:
        return Requirements(self.store, self.store.requirements)

    @cached_property
    def failure_handlers(self) -> FailureHandlers:
        return FailureHandlers(self.store, self.store.failure_handlers)

    def why(self, job_id: int) -> "Reason":
        """Why a job is in its state, and what to do, as `torc why` says it."""
        from torc.services.explain import why_job

        return why_job(self.store, self.job(job_id).id)

    def log(
        self,
        job_id: int,
        stream: Literal["stdout", "stderr"] = "stdout",
        *,
        attempt_id: int | None = None,
        run_id: int | None = None,
    ) -> Iterator[bytes]:
        """The output of a job's newest attempt, in pieces, from whichever machine ran it."""
        from torc.services.jobs.log_reader import AttemptLog

        return AttemptLog(self.store, self.job(job_id).id, attempt_id, run_id).read(stream)

    def export_workflow(
        self, workflow_id: int, *, results: bool = False, events: bool = False
    ) -> bytes:
        """A workflow as one JSON document."""
        from torc.services.exports.exporting import export_workflow

        return export_workflow(self, workflow_id, results, events)

    def import_workflow(
        self,
        document: str | bytes,
        *,
        name: str | None = None,
        results: bool = True,
        events: bool = True,
    ) -> int:
        """Create a held workflow from the JSON text of an export, and return its id."""
        from torc.services.exports.importing import import_workflow

        return import_workflow(self, document, name, results, events)

    def submit(
        self,
        workflow_id: int,
        *,
        runner: Literal["slurm", "lsf"] | None = None,
        auto_schedule: bool = False,
        partition: str | None = None,
        walltime: str | None = None,
        max_parallel_jobs: int | None = None,
        output_dir: str | Path | None = None,
    ) -> "list[Allocation]":
        """Start a workflow on a cluster, as `torc submit ID` does, and return its new allocations.

        Create it with `hold=True`, so that its resource tags are resolved before a job is ready.
        """
        from torc.services.clusters.submission import submit

        return submit(
            self.store,
            self.settings,
            workflow_id,
            start=lambda: self.start(workflow_id),
            kind=runner,
            auto_schedule=auto_schedule,
            partition=partition,
            walltime=walltime,
            max_parallel_jobs=max_parallel_jobs,
            output_dir=output_dir,
        )

    def run(
        self,
        workflow_id: int,
        *,
        labels: Iterable[str] = (),
        persistent: bool = False,
        max_parallel_jobs: int | None = None,
        num_cpus: int | None = None,
        memory_gb: float | None = None,
        num_gpus: int | None = None,
        output_dir: str | Path | None = None,
        workdir: str | Path | None = None,
        idle_timeout_seconds: float | None = None,
        time_limit_seconds: float | None = None,
        stop: threading.Event | None = None,
    ) -> "RunSummary":
        """Start a workflow and run its jobs in this process, as `torc run ID` does.

        Setting `stop` hands the running jobs back and returns.
        """
        from torc.runner.options import RunnerOptions
        from torc.runner.run import run_jobs

        options = RunnerOptions.from_settings(
            self.settings,
            workflow_id=workflow_id,
            labels=checked_labels(labels),
            persistent=persistent,
            max_parallel_jobs=max_parallel_jobs,
            num_cpus=num_cpus,
            memory_gb=memory_gb,
            num_gpus=num_gpus,
            output_dir=output_dir and Path(output_dir),
            workdir=workdir and Path(workdir),
            idle_timeout_seconds=idle_timeout_seconds,
            time_limit_seconds=time_limit_seconds,
        )
        self.start(workflow_id, workdir=workdir)
        return run_jobs(self.store, options, stop=stop)
