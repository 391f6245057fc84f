"""Sets up what a runner needs on its machine, and takes it down again."""

from torc.runner.host.survey import Host
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.launcher import Launcher
from torc.runner.logs.files import LogFiles
from torc.runner.options import RunnerOptions
from torc.runner.processes.platform import platform_processes
from torc.runner.temp_folder import TempFolder
from torc.runner.watchdog.crash_recovery import remove_temporary_files
from torc.runner.watchdog.handle import Watchdog
from torc.runner.watchdog.process_table import ProcessTable
from torc.runner.workers.pool import WorkerPool


class LocalState:
    """The runner's attempts, files, processes and watchdog."""

    def __init__(self, options: RunnerOptions, host: Host, own_env: dict[str, str]) -> None:
        self.attempts: dict[str, Attempt] = {}
        """The attempts that have no report yet, by token. Only the loop's thread changes it."""
        self.needs_watchdog = False
        """True from joining the broker until leaving it in good order."""
        self.temp_folder = temp = TempFolder()
        self.process_table = ProcessTable(temp.path)
        self.watchdog = Watchdog(temp, own_env, uses_steps=host.uses_steps)
        self.files = LogFiles(host.offer.output_dir, temp)
        self.processes = WorkerPool(platform_processes(temp.ensure), self.files, self.process_table)
        self.launcher = Launcher(options, self.processes, self.files, host, temp)

    def close(self) -> None:
        """Clean up. After a crash or in an outage, leave that and the last word to the watchdog."""
        self.processes.close()
        self.process_table.close()
        if self.needs_watchdog:
            self.watchdog.hand_over()
        else:
            self.watchdog.dismiss()
            remove_temporary_files(self.temp_folder.path, self.files.root)
