"""The schedulers that tests submit to: stand-in commands, and a real Slurm."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.cluster import stand_in
from tests.support import ROOT, wait_until

SANDBOX = ROOT / "tests/scripts/slurm-sandbox"


class StandIn:
    """Puts the stand-in commands first on the PATH of a `Torc`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        source = f"#!{sys.executable} -IS\n{Path(stand_in.__file__).read_text()}"
        for name in stand_in.COMMANDS:
            (folder / name).write_text(source)
            (folder / name).chmod(0o755)
        (folder / "calls.jsonl").touch()
        self.behave()
        self.env = {"STAND_IN": str(folder), "PATH": f"{folder}:{os.environ['PATH']}"}

    def behave(self, **behaviour):
        (self.folder / "next.json").write_text(json.dumps(behaviour))
        (self.folder / "next.json").replace(self.folder / "behaviour.json")

    @property
    def jobs(self):
        with stand_in.queue(self.folder) as jobs:
            return jobs

    @property
    def states(self):
        return [job["state"] for job in self.jobs.values()]

    def calls(self, program):
        lines = (self.folder / "calls.jsonl").read_text().split("\n")[:-1]
        return [call for call in map(json.loads, lines) if call["program"] == program]

    def close(self):
        self.behave(refuse="the test is over")
        for job in self.jobs.values():
            if job["state"] == "RUNNING":
                with suppress(ProcessLookupError):
                    os.kill(job["pid"], signal.SIGKILL)
        wait_until(lambda: "RUNNING" not in self.states)


class NoSlurm(Exception):
    """This machine cannot have a Slurm."""


@contextmanager
def slurm_sandbox(extra_config=""):
    """Start a private Slurm on ports of its own, and yield the variables that lead to it."""
    path = f"{os.environ['PATH']}:/usr/sbin"
    if not all(
        shutil.which(name, path=path) for name in ("slurmctld", "slurmd", "sbatch", "munged")
    ):
        raise NoSlurm("needs slurmctld, slurmd, slurm-client and munge")
    if os.geteuid() != 0:
        raise NoSlurm("Slurm's daemons need root")
    # Not pytest's folder: Slurm's sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:
        _start(folder, extra_config)
        try:
            yield {"SLURM_CONF": f"{folder}/slurm.conf"}
        finally:
            subprocess.run([SANDBOX, "stop", folder], check=True)


def _start(folder, extra_config):
    for port in random.SystemRandom().sample(range(16000, 20000, 5), 5):
        started = subprocess.run(
            [SANDBOX, "start", folder],
            env=os.environ | {"SLURM_SANDBOX_PORT": str(port), "SLURM_SANDBOX_EXTRA": extra_config},
            capture_output=True,
            text=True,
        )
        if "is in use" not in started.stderr:
            break
    if "must resolve to a loopback" in started.stderr:
        raise NoSlurm(started.stderr.strip())
    assert started.returncode == 0, started.stderr
