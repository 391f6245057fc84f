"""Keeps a runner on one host, and starts another if its link is cut."""

import logging
import threading
import time
from contextlib import closing, suppress

from torc.model.errors import BrokerError
from torc.model.records import Runner
from torc.schedulers.ssh.connection import Connection, HostError
from torc.schedulers.ssh.hosts import parse_host
from torc.schedulers.ssh.link import Link, LinkLost
from torc.schedulers.ssh.messages import Exited, Run, Started, Stop
from torc.services.remote.plan import Plan
from torc.services.remote.workers import State
from torc.store import Store

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.1
_RECONNECT_SECONDS = 600
_LONGEST_PAUSE_SECONDS = 30
_WATCHDOG_SECONDS = 10


class HostRunner(threading.Thread):
    """The thread that holds one host's link. Other threads read its state, and may stop it."""

    def __init__(self, store: Store, plan: Plan, address: str, logins: threading.Semaphore) -> None:
        """`logins` limits how many hosts are being connected to at once."""
        super().__init__(daemon=True)
        self.address = address
        self.state: State = "starting"
        self.detail = ""
        self.runner_id: int | None = None
        self.has_ended = threading.Event()
        self._store, self._plan, self._logins = store, plan, logins
        self._unwanted = threading.Event()
        self._stop_request: Stop | None = None
        self._connecting: Connection | None = None

    def stop(self, *, force: bool = False) -> None:
        """Have the runner hand its jobs back and leave, or with `force` have it killed."""
        if force or not self._stop_request:
            self._stop_request = Stop(force)
        self.stop_connecting()

    def stop_connecting(self) -> None:
        """Start no runner from now on. One that has started is left to end by itself."""
        self._unwanted.set()
        if connection := self._connecting:
            connection.abort("it had not answered by the end")

    def run(self) -> None:
        """Serve until the runner has ended, or the host is given up."""
        state: State = "failed"
        try:
            self._serve_through_cuts()
            state, self.detail = "ended", ""
        except (HostError, LinkLost) as error:
            self.detail = str(error)
            log.warning("Cannot use %s: %s", self.address, error)
        finally:
            self.state = state
            self.has_ended.set()

    def _serve_through_cuts(self) -> None:
        give_up_at, pause = 0.0, 1
        while True:
            try:
                return self._serve()
            except (HostError, LinkLost) as error:
                if isinstance(error, LinkLost) and self.state != "reconnecting":
                    self.state, self.detail = "reconnecting", str(error)
                    log.warning("Lost the link to %s: %s", self.address, error)
                    give_up_at, pause = time.monotonic() + _RECONNECT_SECONDS, 1
                if time.monotonic() > give_up_at or self._unwanted.wait(pause):
                    raise
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _serve(self) -> None:
        connection, silence = self._connect(), self._plan.silence_seconds
        link = Link(connection.reader, connection.writer, silence, self._store.broker.open_socket)
        try:
            with closing(link):
                code = self._follow(link)
        except LinkLost:
            has_agent_failed = connection.wait(1) == 1
            if has_agent_failed:
                raise HostError(connection.last_error) from None
            if self._stop_request and self.state != "running":
                return
            raise
        connection.wait(silence)
        if code and not self._stop_request:
            raise HostError(connection.last_error if code == 1 else f"its runner ended with {code}")

    def _connect(self) -> Connection:
        plan = self._plan
        folder = plan.folders[self.address]
        request = Run(folder, self._store.namespace, plan.arguments, plan.silence_seconds)
        with self._logins:
            self._connecting = connection = Connection(
                parse_host(self.address),
                plan.settings,
                lambda line: log.info("%s: %s", self.address, line),
            )
            try:
                if self._unwanted.is_set():
                    self.stop_connecting()
                connection.await_agent(check_version=plan.check_version)
            finally:
                self._connecting = None
        connection.send(request)
        return connection

    def _follow(self, link: Link) -> int:
        """Pass on requests to stop until the runner has ended, and return its exit code."""
        started, sent = None, None
        while not isinstance(message := link.receive(_LOOK_SECONDS), Exited):
            if isinstance(message, Started):
                started = message
            if started and self.state != "running" and (runner := self._find(started)):
                self.state, self.detail, self.runner_id = "running", "", runner.id
            if (request := self._stop_request) and request != sent:
                link.send(sent := request)
        # The watchdog of a runner that was killed needs the link to free the runner's jobs.
        deadline = time.monotonic() + _WATCHDOG_SECONDS
        while started and (runner := self._find(started)):
            self.runner_id = runner.id
            if not runner.is_active or time.monotonic() > deadline:
                break
            time.sleep(_LOOK_SECONDS)
        return message.code

    def _find(self, started: Started) -> Runner | None:
        """Return the broker's record of the runner, if it has joined and the broker answers."""
        with suppress(BrokerError), self._store.without_retries():
            for runner in reversed(self._store.runners.of(self._plan.workflow_id)):
                if (runner.offer.hostname, runner.offer.pid) == (started.hostname, started.pid):
                    return runner
        return None
