"""What a runner sets up on its machine, and takes down again."""

import tempfile

from torc.runner.host.survey import Host
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.launcher import Launcher
from torc.runner.logs.files import LogFiles, clear_scratch
from torc.runner.options import RunnerOptions
from torc.runner.processes.interface import platform_processes
from torc.runner.watchdog.handle import Watchdog
from torc.runner.watchdog.process_table import ProcessTable


class LocalState:
    def __init__(self, options: RunnerOptions, host: Host, own_env: dict[str, str]) -> None:
        self.held: dict[str, Attempt] = {}
        """By token. Only the loop's thread changes it."""
        self.needs_watchdog = False
        """From joining the broker until leaving it in good order."""
        self.scratch = tempfile.mkdtemp(prefix="torc-runner-")
        self.process_table = ProcessTable(self.scratch)
        self.watchdog = Watchdog(self.scratch, own_env, uses_steps=host.uses_steps)
        self.processes = platform_processes(self.scratch)
        self.files = LogFiles(host.offer.output_dir, self.scratch)
        self.launcher = Launcher(options, self.processes, self.files, host, self.scratch)

    def close(self) -> None:
        """After a crash or in an outage, the watchdog kills what is left and tells the broker."""
        self.processes.close()
        self.process_table.close()
        if self.needs_watchdog:
            self.watchdog.hand_over()
        else:
            self.watchdog.dismiss()
            clear_scratch(self.scratch, self.files.root)
