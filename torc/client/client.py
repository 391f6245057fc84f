"""Defines the client, which binds the services to one broker and one caller."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from torc.client.binding import with_caller, with_store
from torc.client.environment import current_attempt, current_user, local_caller
from torc.client.owners import owner_check, refuse_foreign
from torc.client.sources import Source, graph_of
from torc.server import open_store
from torc.services.caller import Caller
from torc.services.checks import checked_id, checked_labels
from torc.services.fleet import runners as fleet
from torc.services.jobs import editing, reading
from torc.services.reruns import resets
from torc.services.results import reading as job_results
from torc.services.results import table as result_table
from torc.services.workflows import creation, lifecycle, tables
from torc.services.workflows import events as workflow_events
from torc.settings import Settings, load_settings

if TYPE_CHECKING:
    from torc.autoscale.allocations.ledger import Allocation
    from torc.runner.options import RunSummary
    from torc.schedulers.request import Site
    from torc.services.clusters.recovery import Recovery
    from torc.services.clusters.watching import WatchResult
    from torc.services.explain import Reason
    from torc.services.triage.comparison import Change
    from torc.services.triage.failures import FailureGroup
    from torc.spec.job_spec import NewJob
    from torc.store import Store


class Client:
    """Creates, runs and inspects workflows. One client may be shared between threads."""

    def __init__(
        self,
        url: str | None = None,
        *,
        namespace: str | None = None,
        access_file: str | Path | None = None,
        config: str | Path | None = None,
        settings: Settings | None = None,
        store: "Store | None" = None,
        caller: Caller | None = None,
        force: bool = False,
    ) -> None:
        """Connect to a broker; without arguments, to the one that `torc` would use here.

        It changes another user's workflow only with `force`. A server passes the `caller` for whom
        it acts, and decides by itself what that caller may change.
        """
        self.settings = settings or load_settings(
            config, url=url, namespace=namespace, access_file=access_file and os.fspath(access_file)
        )
        self._store, self._caller = store or open_store(self.settings), caller
        self._view = lru_cache(1)(self._store.for_author)
        self.before_change: Callable[[int], None] | None = None
        """Is given a workflow's id before each change to it, and may raise to prevent that."""
        if not (force or caller):
            self.before_change = owner_check(self._store, refuse_foreign)

    @property
    def caller(self) -> Caller:
        """The caller that was given, or else this process as it is now."""
        return self._caller or local_caller()

    @property
    def store(self) -> "Store":
        """The store, to be handed to services. It records who makes each change."""
        return self._store_with(self.before_change)

    def _store_with(self, before_change: Callable[[int], None] | None) -> "Store":
        attempt = self._caller.attempt if self._caller else current_attempt()
        user = self._caller.user if self._caller else current_user()
        return self._view(user, attempt.counter_file if attempt else "", before_change)

    @property
    def address(self) -> str:
        """The broker's address, without its password."""
        return self._store.endpoint.display

    def close(self) -> None:
        """Close the idle connections to the broker."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    workflow = with_store(lifecycle.get_workflow)
    workflows = with_store(lifecycle.list_workflows)
    status = with_store(lifecycle.read_status)
    update_workflow = with_store(lifecycle.update_workflow)
    cancel = with_store(lifecycle.cancel_workflow)
    delete = with_store(lifecycle.delete_workflow)

    start = with_caller(resets.start)
    reset = with_caller(resets.reset)
    missing_inputs = with_caller(resets.missing_inputs)

    job = with_store(reading.get_job)
    job_named = with_store(reading.job_named)
    jobs = with_store(reading.list_jobs)
    dependencies = with_store(reading.list_dependencies)
    update_job = with_store(editing.update_job)
    update_jobs = with_store(editing.update_jobs)
    cancel_jobs = with_store(editing.cancel_jobs)
    delete_jobs = with_store(editing.delete_jobs)

    result = with_store(job_results.get_result)
    results = with_store(job_results.list_results)
    result_rows = with_store(result_table.result_rows)
    events = with_store(workflow_events.read_events)
    newest_events = with_store(workflow_events.newest_events)
    add_event = with_store(workflow_events.add_event)
    wait = with_store(workflow_events.wait)

    runner = with_store(fleet.get_runner)
    runners = with_store(fleet.list_runners)
    drain = with_store(fleet.drain)
    evict = with_store(fleet.evict)
    limits = with_store(fleet.list_limits)
    set_limit = with_store(fleet.set_limit)
    delete_limit = with_store(fleet.delete_limit)

    @property
    def files(self) -> tables.Files:
        """The table of files."""
        return tables.Files(self.store)

    @property
    def user_data(self) -> tables.UserDataRows:
        """The table of user data."""
        return tables.UserDataRows(self.store)

    @property
    def requirements(self) -> tables.Requirements:
        """The table of resource requirements."""
        return tables.Requirements(self.store)

    @property
    def failure_handlers(self) -> tables.FailureHandlers:
        """The table of failure handlers."""
        return tables.FailureHandlers(self.store)

    def create(
        self,
        source: Source,
        *,
        hold: bool = False,
        require_inputs: bool = False,
        workdir: str | os.PathLike[str] | None = None,
        share: bool = True,
        tasks: Sequence[str] = (),
        progress: Callable[[int, int], None] | None = None,
    ) -> int:
        """Store a workflow and return its id. `source` is a builder, a spec's path or its data.

        Its jobs become ready at once, unless it is held or an input is missing; `start` then
        releases them. With `require_inputs`, a missing input is an error and nothing is stored.
        Its jobs run in `workdir`, or else in the current folder. Without `share`, daemons that
        have no labels take none of them. Of a task file, `tasks` names those to run.
        """
        return creation.create_workflow(
            self.store,
            self.caller,
            graph_of(source, self.settings, self._caller, tasks),
            hold=hold,
            require_inputs=require_inputs,
            workdir=workdir,
            share=share,
            progress=progress,
        )

    # The services below are imported on use, so that commands such as `torc status` start fast.

    def rerun(
        self,
        workflow_id: int,
        *,
        spec: "Source | None" = None,
        job_ids: Iterable[int] | None = None,
        env: Mapping[str, object] | None = None,
        include_canceled: bool = False,
        force: bool = False,
        dry_run: bool = False,
        workdir: str | os.PathLike[str] | None = None,
    ) -> resets.Reset:
        """Begin a new run of what did not succeed, what changed, and all that depends on them.

        The workflow is first made to match `spec`, which is anything that `create` takes. The jobs
        that run again get the variables in `env`, and keep them. Files are judged in `workdir`, if
        the jobs are going to be run there instead of in the workflow's folder. Jobs that
        `cancel_jobs` canceled run only with `include_canceled`. With `job_ids`, just those jobs
        and their dependents run again.
        """
        from torc.services.edits.rerunning import rerun

        graph = None
        if spec is not None:
            edited = self.workflow(workflow_id).settings
            graph = graph_of(spec, self.settings, self._caller, edited=edited)
        return rerun(
            self.store,
            self.caller,
            workflow_id,
            spec=graph,
            job_ids=job_ids,
            env=env,
            include_canceled=include_canceled,
            force=force,
            dry_run=dry_run,
            workdir=workdir,
        )

    def add_jobs(self, workflow_id: int, jobs: "Sequence[NewJob]") -> list[int]:
        """Add jobs to a stored workflow and return their ids. Unless it is held, they may run."""
        from torc.services.jobs.adding import add_jobs

        return add_jobs(self.store, workflow_id, jobs)

    def why(self, job_id: int) -> "Reason":
        """Say why a job is in its state, and what to do, as `torc why` says it."""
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
        """Yield the output of a job's newest attempt, in pieces, from whichever machine ran it."""
        from torc.services.logs.reader import AttemptLog

        return AttemptLog(self.store, self.job(job_id).id, attempt_id, run_id).read(stream)

    def failures(self, workflow_id: int, *, limit: int | None = None) -> "list[FailureGroup]":
        """Group the failed jobs by signature, the largest group first, as `torc failures` does."""
        from torc.services.triage.failures import failure_groups

        return failure_groups(self.store, workflow_id, limit=limit)

    def junit_report(
        self, workflow_id: int, results: Iterable[job_results.JobResult] | None = None
    ) -> bytes:
        """Return JUnit XML with a test case for each job of a workflow, or each of `results`."""
        from torc.services.triage.junit import junit_report

        return junit_report(self.store, workflow_id, results)

    def compare(
        self,
        before_id: int,
        after_id: int,
        *,
        seed_parameters: Iterable[str] = (),
        slower_by: float = 2,
        min_slowdown_seconds: float = 5,
    ) -> "list[Change]":
        """List how the tests of two workflows differ, as `torc compare` does."""
        from torc.services.triage.comparison import compare

        return compare(
            self.store,
            before_id,
            after_id,
            seed_parameters=seed_parameters,
            slower_by=slower_by,
            min_slowdown_seconds=min_slowdown_seconds,
        )

    def export_workflow(
        self, workflow_id: int, *, results: bool = False, events: bool = False
    ) -> bytes:
        """Return a workflow as one JSON document."""
        from torc.services.exports.exporting import export_workflow

        return export_workflow(self.store, workflow_id, results=results, events=events)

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

        return import_workflow(
            self.store, self.caller, document, name=name, results=results, events=events
        )

    def submit(
        self,
        workflow_id: int,
        *,
        runner: str | None = None,
        auto_schedule: bool = False,
        share: bool = False,
        partition: str | None = None,
        walltime: str | None = None,
        max_parallel_jobs: int | None = None,
        output_dir: str | Path | None = None,
        pin: bool = False,
    ) -> "list[Allocation]":
        """Start a workflow on a cluster, as `torc submit ID` does, and return its new allocations.

        Create it with `hold=True`, so that its resource tags are resolved before a job is ready.
        """
        from torc.services.clusters.submission import submit

        site = self._site(
            workflow_id,
            scheduler=runner,
            partition=partition,
            walltime=walltime,
            max_parallel_jobs=max_parallel_jobs,
            output_dir=output_dir,
            pin=pin,
        )
        return submit(
            self.store,
            self.caller,
            self.settings,
            workflow_id,
            site,
            auto_schedule=auto_schedule,
            share=share,
        ).allocations

    def watch(
        self,
        workflow_id: int,
        *,
        persistent: bool = False,
        auto_schedule: bool = False,
        recover: bool = False,
        max_retries: int | None = None,
        memory_multiplier: float = 1.5,
        runtime_multiplier: float = 1.5,
        runner: str | None = None,
        stop: threading.Event | None = None,
    ) -> "WatchResult":
        """Follow a workflow on a cluster and manage its allocations, as `torc watch` does.

        Setting `stop` returns, and leaves the allocations as they are.
        """
        from torc.services.clusters.recovery import Policy
        from torc.services.clusters.watching import WatchOptions, watch

        policy = Policy(memory_multiplier, runtime_multiplier) if recover else None
        options = WatchOptions(
            persistent, auto_schedule, recovery=policy, max_recoveries=max_retries, stop=stop
        )
        site = self._site(workflow_id, scheduler=runner)
        return watch(self.store, self.caller, self.settings, workflow_id, site, options)

    def recover(
        self,
        workflow_id: int,
        *,
        memory_multiplier: float = 1.5,
        runtime_multiplier: float = 1.5,
        retry_unknown: bool = False,
        dry_run: bool = False,
    ) -> "Recovery":
        """Rerun the jobs that ran out of memory or time with more of it, as `torc recover` does."""
        from torc.services.clusters.recovery import Policy, recover

        policy = Policy(memory_multiplier, runtime_multiplier, retry_unknown)
        site = self._site(workflow_id)
        return recover(
            self.store, self.caller, self.settings, workflow_id, site, policy, dry_run=dry_run
        )

    def _site(self, workflow_id: int, **choices: Any) -> "Site":
        from torc.services.clusters.sites import choose_site, stored_site

        stored = stored_site(self.store, workflow_id)
        return choose_site(self.caller, self.settings, stored, **choices)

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
        pin: bool = False,
        output_dir: str | Path | None = None,
        workdir: str | Path | None = None,
        idle_timeout_seconds: float | None = None,
        time_limit_seconds: float | None = None,
        share: bool = False,
        stop: threading.Event | None = None,
    ) -> "RunSummary":
        """Start a workflow and run its jobs in this process, as `torc run ID` does.

        Unless it has `labels` or is to `share` them, daemons get no more of the unlabeled jobs.
        Setting `stop` hands the running jobs back and returns.
        """
        from torc.runner.options import RunnerOptions
        from torc.services.running import run

        options = RunnerOptions.from_settings(
            self.settings,
            workflow_id=checked_id(workflow_id, "workflow"),
            labels=checked_labels(labels),
            persistent=persistent,
            max_parallel_jobs=max_parallel_jobs,
            num_cpus=num_cpus,
            memory_gb=memory_gb,
            num_gpus=num_gpus,
            pin=pin or None,
            output_dir=output_dir and Path(output_dir),
            workdir=workdir and Path(workdir),
            idle_timeout_seconds=idle_timeout_seconds,
            time_limit_seconds=time_limit_seconds,
        )
        is_shared = None if options.labels and not share else share
        # Lending a machine to a workflow needs no permission from its owner.
        return run(self._store_with(None), self.caller, options, stop=stop, share=is_shared)
