"""torc as a user has it: a scratch folder, default settings, the embedded server."""

import json
import os
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from benchmarks.harness import scratch_folder
from torc.model.states import JobStatus
from torc.server import open_store
from torc.settings import load_settings
from torc.store import Store
from torc.store.connection.health import parse_info

PROGRAMS = Path(sys.executable).parent


def sweep(count: int, command: str, name: str = "job", **fields: Any) -> dict[str, Any]:
    return {"name": name + "_{i}", "command": command, "parameters": {"i": f"1:{count}"}} | fields


def chain(count: int, command: str) -> list[dict[str, Any]]:
    return [
        {"name": f"job_{at}", "command": command, "depends_on": [f"job_{at - 1}"] if at else []}
        for at in range(count)
    ]


class Sandbox:
    def __init__(self) -> None:
        self.folder = scratch_folder()
        self.home = self.folder / "home"
        self.messages = self.folder / "messages"
        inherited = {name: value for name, value in os.environ.items() if name[:5] != "TORC_"}
        self.environment = inherited | {"TORC_HOME": str(self.home)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if "store" in vars(self):
            self.store.close()
        self.torc("server", "stop")
        shutil.rmtree(self.home, ignore_errors=True)  # There is none with an outside broker.

    def start(self, *args: object) -> subprocess.Popen[bytes]:
        """Its messages go to a file, which `torc` shows if it fails."""
        with open(self.messages, "wb") as messages:
            command = [str(word) for word in (PROGRAMS / "torc", *args)]
            return subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=messages, stderr=messages
            )

    def torc(self, *args: object) -> int:
        """Run a command, and return its peak memory in bytes."""
        process = self.start(*args)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise RuntimeError(f"torc {args}: {self.messages.read_text()[-2000:]}")
        return usage.ru_maxrss * 1024

    def spec(self, jobs: list[dict[str, Any]], **top: Any) -> Path:
        path = self.folder / "spec.json"
        path.write_text(json.dumps({"name": "benchmark", "jobs": jobs} | top))
        return path

    def create(self, jobs: list[dict[str, Any]], **top: Any) -> int:
        self.torc("create", self.spec(jobs, **top))
        return self.store.workflows.ids()[-1]

    def check_completed(self, count: int) -> None:
        """A time counts only if the work was done."""
        completed = sum(each.counts[JobStatus.COMPLETED] for each in self.store.workflows.all())
        if completed != count:
            raise RuntimeError(f"{completed} of {count} jobs completed")

    @cached_property
    def store(self) -> Store:
        return open_store(load_settings(home=str(self.home)))

    def redis_memory(self) -> int:
        """Without the buffers of the append-only file, which do not grow with the jobs."""
        info = parse_info(self.store.broker.call("INFO", "memory"))
        return int(info["used_memory"]) - int(info["mem_not_counted_for_evict"])

    def redis_cpu_seconds(self) -> float:
        info = parse_info(self.store.broker.call("INFO", "cpu"))
        return float(info["used_cpu_user"]) + float(info["used_cpu_sys"])
