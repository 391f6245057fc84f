"""Helpers that tests of every area share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
TIMEOUT = 30


def wait_until(condition, timeout=TIMEOUT):
    """Return the first true value of `condition()`, or fail."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {condition}"
        time.sleep(0.02)
    return value


class Torc:
    """The installed command, run in a scratch folder."""

    program = str(Path(sys.executable).parent / "torc")

    def __init__(self, cwd, **env):
        self.cwd = cwd
        self.env = env
        self.started = []

    def start(self, *args, env=None, **options):
        """Start a command in the background. It is ended with the test."""
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        process = subprocess.Popen(
            [self.program, *map(str, args)],
            env=os.environ | self.env | (env or {}),
            text=True,
            **{"cwd": self.cwd} | piped | options,
        )
        self.started.append(process)
        return process

    def __call__(self, *args, code=0, input=None, **options):
        """Run a command to its end and check its exit code, unless `code` is None."""
        process = self.start(*args, stdin=subprocess.PIPE, **options)
        out, err = process.communicate(input, timeout=4 * TIMEOUT)
        assert "Traceback" not in err, err
        assert code in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def json(self, *args, **options):
        return json.loads(self("-f", "json", *args, **options).stdout)

    def spec(self, jobs, **top):
        """Write a spec file and return its path."""
        path = self.cwd / f"spec{len(list(self.cwd.glob('spec*.json')))}.json"
        path.write_text(json.dumps({"name": "test", "jobs": jobs} | top))
        return path

    def create(self, jobs, *flags, **top):
        return self.json("create", self.spec(jobs, **top), *flags)["workflow_id"]

    def close(self):
        for process in self.started:
            with process:
                process.kill()
