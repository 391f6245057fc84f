"""Runs an executor's calls on this machine, in a runner process that can outlive the client."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace

from torc.client.client import Client
from torc.model.errors import BrokerError, NotFound, TorcError
from torc.model.resources import GIB, MIB
from torc.runner.host.capacity import usable_cpus, usable_memory_mib
from torc.runner.options import RunnerOptions
from torc.services import running
from torc.services.calls import workflow as calls

_LOOK_SECONDS = 0.5
_MOST_FAILURES = 3
_FAILING_SECONDS = 60


class LocalRunner:
    """The client's handle on its runner, which it starts when a call needs one."""

    def __init__(
        self, client: Client, workflow_id: int, folder: str, max_workers: int | None
    ) -> None:
        self._client, self._id = client, workflow_id
        self._words = [
            sys.executable,
            "-P",
            "-m",
            __name__,
            str(workflow_id),
            str(max_workers or 0),
        ]
        self._words += [str(client.settings.config_file or "")]
        self._folder = folder
        self._environment = calls.runner_environment(client.store, os.environ)
        self._process: subprocess.Popen[bytes] | None = None
        self._failed_at: list[float] = []
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115

    def tend(self) -> str | None:
        """Start a runner if calls need one. Returns why they will never get one, if so."""
        store, now = self._client.store, time.monotonic()
        if self._process:
            if self._process.poll() is None:
                return None
            self._let_go()
            self._failed_at.append(now)
        self._failed_at = [at for at in self._failed_at if at > now - _FAILING_SECONDS]
        if not calls.has_unlabeled_work(store, self._id) or calls.has_own_runner(store, self._id):
            return None
        if len(self._failed_at) >= _MOST_FAILURES:
            self._complaints.seek(0)
            said = self._complaints.read().decode(errors="replace").strip()
            return f"the runner keeps ending: {said[-1000:] or 'it gives no reason'}"
        calls.expect_calls(
            store, self._id, True
        )  # Another executor of the workflow may have ended.
        self._complaints.truncate(self._complaints.seek(0))
        self._process = subprocess.Popen(
            self._words,
            cwd=self._folder,
            env=self._environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._complaints,
            start_new_session=True,  # Ctrl-C in a notebook or a prompt is not meant for the calls.
        )
        return None

    def close(self) -> None:
        """Have the runner leave now, and wait until it has."""
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.write(b"\0")
            self._process.wait()
        self.detach()

    def detach(self) -> None:
        """Have the runner leave once it has made the calls that it can."""
        if self._process:
            threading.Thread(target=self._process.wait, daemon=True).start()
            self._let_go()
        self._complaints.close()

    def _let_go(self) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.close()
        self._process = None


def main(workflow: str, max_workers: str, config: str) -> None:
    """Serve a workflow until the client says to stop, or has gone and no work is left."""
    client, stop = Client(config=config or None), threading.Event()
    options = RunnerOptions.from_settings(
        client.settings,
        workflow_id=int(workflow),
        max_parallel_jobs=int(max_workers) or None,
        idle_timeout_seconds=0,
    )
    if slots := options.max_parallel_jobs:  # A number of slots alone would ignore what calls need.
        options = replace(
            options,
            num_cpus=max(slots, options.num_cpus or usable_cpus().value),
            memory_gb=options.memory_gb or usable_memory_mib().value * MIB / GIB,
        )
    threading.Thread(target=_await_end, args=(client, int(workflow), stop), daemon=True).start()
    running.run(client.store, client.caller, options, stop=stop, is_started=True)


def _await_end(client: Client, workflow_id: int, stop: threading.Event) -> None:
    is_told = os.read(0, 1)
    with suppress(NotFound):
        while not is_told:
            time.sleep(_LOOK_SECONDS)
            with suppress(BrokerError):
                has_work = calls.has_unlabeled_work(client.store, workflow_id)
                if not (has_work and running.can_go_on(client.store, workflow_id)):
                    break
    stop.set()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except TorcError as error:
        sys.exit(str(error))
