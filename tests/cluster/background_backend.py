"""A whole back end, whose allocations are background processes on this machine."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from torc.schedulers.backend import AllocationStatus, Backend
from torc.schedulers.current import CurrentAllocation
from torc.settings.cluster import SchedulerSettings


class BackgroundSettings(SchedulerSettings, frozen=True):
    shell_cmd: str = "bash"
    cpus: int = 1


class Background(Backend):
    settings_type = BackgroundSettings

    @property
    def programs(self):
        return {"shell_cmd": self.settings.shell_cmd}

    def prepare(self, workflow_id, workflow, request, name):
        return [self.settings.shell_cmd, "-s", name], f"{self.site.output_dir}/{name}.log"

    def submit(self, submission, environment):
        id = f"bg.{submission.command[-1]}"
        variables = {**environment, "BACKGROUND_ID": id, "BACKGROUND_CPUS": str(self.settings.cpus)}
        with open(submission.log, "w") as log:
            process = subprocess.Popen(
                submission.command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=variables
            )
        with process.stdin as script:
            script.write(submission.script.encode())
        Path(self.site.output_dir, id).write_text(str(process.pid))
        return id

    def query(self, users):
        ids = (file.name for file in Path(self.site.output_dir).glob("bg.*"))
        return [
            AllocationStatus(id, id[3:], "active" if self._signal(id, 0) else "complete")
            for id in ids
        ]

    def cancel(self, ids):
        for id in ids:
            self._signal(id, signal.SIGTERM)

    @classmethod
    def detect(cls, environment):
        id, cpus = environment["BACKGROUND_ID"], int(environment["BACKGROUND_CPUS"])
        return CurrentAllocation("background", id, cpus)

    def _signal(self, id, number):
        with suppress(ProcessLookupError):
            os.kill(int(Path(self.site.output_dir, id).read_text()), number)
            return True
        return False
