"""Puts a runner together, runs it, and takes it apart."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from torc.cluster import inside
from torc.model.errors import BrokerError
from torc.model.workflow import ExecutionConfig
from torc.runner import environment, estate, runner_log
from torc.runner.admission import Admission
from torc.runner.attempt import Attempt
from torc.runner.bell import Bell
from torc.runner.chores import Chores
from torc.runner.courier import Courier
from torc.runner.duty import Duty
from torc.runner.guarding import Guard
from torc.runner.host import survey
from torc.runner.idleness import Idleness
from torc.runner.journal import Author, Journal
from torc.runner.launcher import Launcher
from torc.runner.lease import Lease
from torc.runner.listener import Listener
from torc.runner.logs import LogFiles, clear_scratch
from torc.runner.loop import Loop
from torc.runner.options import RunnerOptions, RunSummary
from torc.runner.processes import platform_processes
from torc.runner.roster import Roster
from torc.runner.sampler import Sampler
from torc.runner.served import ServedWorkflow
from torc.runner.signals import stop_signals
from torc.runner.slots import Slots
from torc.store import Store
from torc.store.endpoints import child_environment

if TYPE_CHECKING:
    from torc.runner.agenda import Agenda

log = logging.getLogger(__name__)

_STOP_CHECK_SECONDS = 0.1


def run_jobs(
    store: Store,
    options: RunnerOptions,
    *,
    stop: threading.Event | None = None,
    summary: RunSummary | None = None,
) -> RunSummary:
    """Run jobs in this process until there is a reason to leave.

    On the main thread, Ctrl-C and SIGTERM hand the jobs back. Setting `stop` does so anywhere.
    A `summary` that is passed in is kept up to date.
    """
    summary = summary or RunSummary()
    began = time.monotonic()
    with ExitStack() as cleanup:
        runner = _Runner(store, options, summary, cleanup)
        runner.run(stop)
    summary.seconds = time.monotonic() - began
    summary.signal = runner.bell.signal
    if runner.bell.error:
        raise runner.bell.error
    return summary


class _Runner:
    """`cleanup` undoes its parts in reverse: the threads first, and the guard last."""

    def __init__(
        self, store: Store, options: RunnerOptions, summary: RunSummary, cleanup: ExitStack
    ) -> None:
        self._store, self._options, self._summary, self._cleanup = store, options, summary, cleanup
        self._own = ServedWorkflow(store, options.workflow_id) if options.workflow_id else None
        self._held: dict[str, Attempt] = {}
        self._has_estate = False

        env = child_environment(store.endpoint) | {"TORC_NAMESPACE": store.namespace}
        inherited = inside.job_environment(env) if options.pilot else env
        job_env = environment.after_setup(options.setup, environment.inheritable(inherited))
        config = self._own.settings.execution_config if self._own else ExecutionConfig()
        self._host = host = survey(options, config, job_env)
        root = host.offer.output_dir
        estate.adopt(store, root)

        self._scratch = scratch = tempfile.mkdtemp(prefix="torc-runner-")
        self._roster = Roster(scratch)
        self._guard = Guard(scratch, env, uses_steps=host.uses_steps)
        cleanup.callback(self._end_guard)
        cleanup.callback(self._roster.close)
        self._processes = platform_processes(scratch)
        cleanup.callback(self._processes.close)
        self._files = LogFiles(root, scratch)
        self._launcher = Launcher(options, job_env, self._processes, self._files, host)
        self.bell = Bell(self._processes.wake)
        cleanup.enter_context(stop_signals(self.bell.stop))
        log_name = runner_log.log_name(host.offer, self._own.run_id if self._own else 0)
        cleanup.enter_context(runner_log.logging_to(os.path.join(root, f"{log_name}.log")))

        self._joined_at = time.monotonic()
        self._session = store.runners.join(host.offer, host.seconds_on_offer(options))
        summary.workflow_id, summary.runner_id = options.workflow_id, self._session.id

    def run(self, stop: threading.Event | None) -> None:
        with ExitStack() as threads:
            loop = self._assemble(threads, stop)
            loop.slots.check_host()
            self._announce()
            if self._own:
                loop.admission.take_on(self._own)
            with self._store.impatient():
                self._summary.is_delivered = loop.run()
        if self._summary.is_delivered:
            with suppress(BrokerError):
                self._session.leave()
                self._has_estate = False

    def _assemble(self, threads: ExitStack, stop: threading.Event | None) -> Loop:
        store, session, host, bell, held = (
            self._store, self._session, self._host, self.bell, self._held
        )  # fmt: skip
        offer = host.offer
        journal = Journal(
            self._scratch, Author(session.id, offer.hostname, offer.pid, offer.output_dir)
        )
        self._cleanup.callback(journal.close)
        self._has_estate = True
        lease = Lease(session, self._joined_at, self._roster, self._guard, held, bell)
        sampler = Sampler(held, offer.output_dir, bell.ring)
        chores = Chores(store, session, host, bell)
        duties = [lease.duty, chores.duty, Duty(sampler.step, bell.crashed)]
        duties.append(Listener(store, session, self._files, held, bell).duty)
        if stop:
            duties.append(Duty(_relaying(stop, bell), bell.crashed))
        if self._own and self._own.settings.resource_monitor.compute_node:
            duties.append(self._monitor_node(self._own, threads))
        for duty in duties:
            duty.start()
            # A renewal that came after the farewell would bring the runner back.
            threads.callback(duty.end, wait_seconds=2 if duty is lease.duty else 0)
        slots = Slots(
            held, self._launcher, self._processes, self._files, self._roster, lease, host.margins,
            sampler.save,
        )  # fmt: skip
        admission = Admission(store, slots, lease, self._new_agenda)
        threads.callback(admission.abandon_agendas)
        idleness = Idleness(store, self._options, host, self._own.settings if self._own else None)
        return Loop(
            self._options, host, self._summary, bell, self._processes, slots, admission,
            Courier(session, journal, lease), lease, chores, idleness,
        )  # fmt: skip

    def _announce(self) -> None:
        offer = self._host.offer
        serves = f"workflow {offer.workflow_id}" if offer.workflow_id else "every workflow"
        labels = f" and labels {','.join(offer.labels)!r}" if offer.labels else ""
        log.info(
            "Runner %d serves %s with %s%s",
            self._session.id,
            serves,
            self._host.description,
            labels,
        )

    def _new_agenda(self, workflow: ServedWorkflow) -> "Agenda":
        from torc.runner.action_commands import ActionCommands
        from torc.runner.agenda import Agenda

        commands = ActionCommands(self._launcher, self._files, self._roster, self._scratch)
        return Agenda(self._store, self._session, workflow, self._options, commands, self.bell)

    def _monitor_node(self, workflow: ServedWorkflow, threads: ExitStack) -> Duty:
        from torc.runner.node_monitor import NodeMonitor

        stem = f"node_wf{workflow.id}_r{workflow.run_id}_n{self._session.id}"
        monitor = NodeMonitor(workflow.settings.resource_monitor, self._files.root, stem)
        threads.callback(monitor.finish, self._session)
        return Duty(monitor.step, self.bell.crashed)

    def _end_guard(self) -> None:
        """After a crash or in an outage, the guard kills what is left and tells the broker."""
        if not self._has_estate:
            self._guard.dismiss()
            clear_scratch(self._scratch, self._host.offer.output_dir)
        else:
            self._guard.hand_over()


def _relaying(stop: threading.Event, bell: Bell) -> Callable[[], float | None]:
    def step() -> float | None:
        if not stop.wait(_STOP_CHECK_SECONDS):
            return 0
        bell.stop()
        return None

    return step
