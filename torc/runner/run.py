"""Puts a runner together, runs it, and takes it apart."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from torc.model.errors import BrokerError
from torc.model.workflow import ExecutionConfig
from torc.runner.background_task import BackgroundTask
from torc.runner.broker.journal import Author, Journal
from torc.runner.broker.lease import Lease
from torc.runner.broker.listener import Listener
from torc.runner.broker.maintenance import Maintenance
from torc.runner.broker.result_reporter import ResultReporter
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.context.choices import with_remembered_flags
from torc.runner.context.contexts import OwnContext
from torc.runner.context.setup import Setup, SetupRun
from torc.runner.files.fingerprint_cache import FingerprintCache
from torc.runner.files.patterns import OutputPatterns
from torc.runner.files.provenance import Provenance
from torc.runner.files.steps import FileSteps
from torc.runner.host.end_time import EndTimeWatch
from torc.runner.host.survey import survey
from torc.runner.idleness import Idleness
from torc.runner.jobs import environment
from torc.runner.jobs.admission import Admission
from torc.runner.jobs.backlog import Backlog
from torc.runner.jobs.slots import Slots
from torc.runner.lifecycle import Lifecycle
from torc.runner.local_state import LocalState
from torc.runner.logs import runner_log
from torc.runner.loop import Loop
from torc.runner.monitoring.sampler import Sampler
from torc.runner.options import RunnerOptions, RunSummary
from torc.runner.signals import stop_signals
from torc.runner.travel.step import Travel
from torc.runner.wakeup import Wakeup
from torc.runner.watchdog import crash_recovery
from torc.runner.workers.inputs import CallInputs
from torc.schedulers.registry import current_allocation
from torc.store import Store
from torc.store.connection.endpoints import child_environment

if TYPE_CHECKING:
    from torc.runner.actions.runner import ActionRunner
    from torc.runner.context.daemon import DaemonContexts

log = logging.getLogger(__name__)

_STOP_CHECK_SECONDS = 0.1


def run_jobs(
    store: Store,
    options: RunnerOptions,
    *,
    stop: threading.Event | None = None,
    summary: RunSummary | None = None,
    can_go_on: Callable[[], bool] | None = None,
    on_giving_up: Callable[[int], None] | None = None,
) -> RunSummary:
    """Run jobs in this process until there is a reason to leave.

    On the main thread, Ctrl-C and SIGTERM hand the jobs back. Setting `stop` does so anywhere.
    A `summary` that is passed in is kept up to date. The idle timeout does not count while
    `can_go_on` says that the workflow is getting on without this runner. `on_giving_up` is given
    the runner's id when it is about to leave for lack of work.
    """
    summary = summary or RunSummary()
    began = time.monotonic()
    with ExitStack() as cleanup:
        runner = _Runner(store, options, cleanup)
        runner.run(summary, stop, can_go_on, on_giving_up)
    summary.seconds = time.monotonic() - began
    summary.signal = runner.wakeup.signal
    if runner.wakeup.error:
        raise runner.wakeup.error
    return summary


class _Runner:
    """One runner. It stops in reverse order: jobs, actions, threads, session, watchdog."""

    def __init__(self, store: Store, options: RunnerOptions, cleanup: ExitStack) -> None:
        self._own = own = None
        if options.workflow_id is not None:
            stored = store.workflows.get(options.workflow_id)
            options = with_remembered_flags(options, stored.settings)
            self._own = own = WorkflowRun(store, os.path.abspath(options.output_dir), stored)

        env = child_environment(store.endpoint) | {"TORC_NAMESPACE": store.namespace}
        allocation = current_allocation() if options.pilot else None
        inherited = allocation.job_environment(env) if allocation else env
        began = time.monotonic()
        setup = Setup("the runner's setup", options.setup)
        job_env = SetupRun([setup], environment.inheritable(inherited)).run()
        self._own_context = context = own and OwnContext(options, own, job_env)
        if context:
            options = replace(options, workdir=Path(context.folder))
        self._job_env = job_env = context.env if context else environment.with_torc_on_path(job_env)
        self._store, self._options = store, options
        config = own.settings.execution_config if own else ExecutionConfig()
        self._host = host = survey(options, config, job_env, time.monotonic() - began)
        self._local = cleanup.enter_context(closing(LocalState(options, host, env)))
        self.wakeup = Wakeup(self._local.processes.wake)
        cleanup.enter_context(runner_log.logging_for(host.offer, own.run_id if own else 0))

        offer = host.offer
        crash_recovery.adopt(store, offer.output_dir)
        self._joined_at = time.monotonic()
        self._session = store.runners.join(
            offer, host.seconds_on_offer(options), own.origin if own else None
        )
        cleanup.enter_context(stop_signals(self.wakeup.stop))
        author = Author(self._session.id, offer.hostname, offer.pid, offer.output_dir)
        self._journal = cleanup.enter_context(
            closing(Journal(self._local.temp_folder.path, author))
        )
        self._local.needs_watchdog = True

    def run(
        self,
        summary: RunSummary,
        stop: threading.Event | None,
        can_go_on: Callable[[], bool] | None,
        on_giving_up: Callable[[int], None] | None,
    ) -> None:
        """Start the threads, serve until there is a reason to leave, and leave."""
        summary.workflow_id, summary.runner_id = self._options.workflow_id, self._session.id
        log.info("Runner %d serves %s", self._session.id, self._host.description)
        with ExitStack() as threads:
            idleness = Idleness(self._store, self._options, self._host, self._own, can_go_on)
            loop = self._assemble(summary, stop, idleness, threads)
            loop.slots.check_host()
            loop.travel.adopt()
            if self._own:
                loop.admission.add_own(self._own)
            with self._store.without_retries():
                summary.is_delivered = loop.run()
            if on_giving_up and summary.reason == "idle":
                on_giving_up(self._session.id)
            if not self.wakeup.stop_requests:
                loop.travel.home.sync()
                self._listener.linger()
        if summary.is_delivered:
            self._leave()

    def _assemble(
        self,
        summary: RunSummary,
        stop: threading.Event | None,
        idleness: Idleness,
        threads: ExitStack,
    ) -> Loop:
        store, session, local, wakeup = self._store, self._session, self._local, self.wakeup
        options, host, own = self._options, self._host, self._own
        lease = Lease(session, self._joined_at, local, wakeup)
        sampler = Sampler(local.attempts, local.files.root, wakeup.request_review)
        maintenance = Maintenance(store, session, host, wakeup)
        travel = threads.enter_context(
            closing(Travel(store, session, options, self._journal, wakeup))
        )
        self._listener = listener = Listener(store, session, local, wakeup, travel.home)
        tasks = [
            lease.task,
            maintenance.task,
            listener.task,
            BackgroundTask(sampler.step, wakeup.crashed),
        ]
        if host.allocation:
            end_time = EndTimeWatch(host, session, wakeup.request_poll)
            tasks.append(BackgroundTask(end_time.step, wakeup.crashed))
        if stop:
            tasks.append(BackgroundTask(_stop_when_set(stop, wakeup), wakeup.crashed))
        if own and own.settings.resource_monitor.compute_node:
            tasks.append(self._monitor_node(own, threads))
        for task in tasks:
            task.start()
            # A renewal that came after it has left would bring the runner back.
            threads.callback(task.end, wait_seconds=2 if task is lease.task else 0)
        fingerprints = threads.enter_context(closing(FingerprintCache(store, wakeup.crashed)))
        steps = CallInputs(store), travel, Provenance(store, fingerprints), OutputPatterns()
        file_steps = threads.enter_context(closing(FileSteps(steps, wakeup)))
        slots = Slots(local, lease, host.margins, sampler.save, file_steps, travel.keeps)
        contexts = self._own_context or self._daemon_contexts(threads)
        admission = Admission(store, slots, local.files.root, self._new_action_runner, contexts)
        minutes = own.settings.compute_node_wait_for_healthy_database_minutes if own else math.inf
        threads.callback(admission.abandon_actions)
        reporter = ResultReporter(session, self._journal, lease, wakeup.wake)
        threads.callback(reporter.close)
        return Loop(
            options=options,
            margins=host.margins,
            summary=summary,
            lifecycle=Lifecycle(outage_timeout=minutes * 60),
            wakeup=wakeup,
            processes=local.processes,
            slots=slots,
            admission=admission,
            backlog=Backlog(reporter.round_trips),
            reporter=reporter,
            lease=lease,
            maintenance=maintenance,
            idleness=idleness,
            travel=travel,
        )

    def _daemon_contexts(self, threads: ExitStack) -> "DaemonContexts":
        from torc.runner.context.daemon import DaemonContexts

        contexts = DaemonContexts(
            self._store, self._session, self._options, self._job_env, self.wakeup
        )
        contexts.task.start()
        threads.callback(contexts.kill_setups)
        threads.callback(contexts.task.end)
        return contexts

    def _leave(self) -> None:
        """Tell the broker that the runner has left. Raises BrokerError if its workflow is lost."""
        with suppress(BrokerError):
            self._session.renew()  # An idle runner may not have noticed a restart yet.
            self._session.leave()
            self._local.needs_watchdog = False
        if self._session.is_orphaned:
            raise BrokerError(
                f"the broker has come back with other data: it no longer has workflow "
                f"{self._options.workflow_id} as this runner knew it, so its jobs were stopped"
            )

    def _new_action_runner(self, workflow: WorkflowRun) -> "ActionRunner":
        from torc.runner.actions.runner import ActionRunner

        return ActionRunner(
            self._store, self._session, workflow, self._options, self._local, self.wakeup
        )

    def _monitor_node(self, workflow: WorkflowRun, threads: ExitStack) -> BackgroundTask:
        from torc.runner.monitoring.node_monitor import NodeMonitor

        stem = f"node_{workflow.log_name}_r{workflow.run_id}_n{self._session.id}"
        monitor = NodeMonitor(workflow.settings.resource_monitor, self._local.files.root, stem)
        threads.callback(monitor.finish, self._session)
        return BackgroundTask(monitor.step, self.wakeup.crashed)


def _stop_when_set(stop: threading.Event, wakeup: Wakeup) -> Callable[[], float | None]:
    def step() -> float | None:
        if not stop.wait(_STOP_CHECK_SECONDS):
            return 0
        wakeup.stop()
        return None

    return step
