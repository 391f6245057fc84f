"""Files that travel to a runner in another folder and back, against scp on the same loopback."""

import getpass
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness import Bench, benchmark, scratch_folder, timed
from benchmarks.sandbox import PROGRAMS, Sandbox, sweep
from tests.redis_server import RedisServer, free_port
from tests.support import wait_until

_MB = 1_000_000


class Link(Sandbox):
    """A workflow's folder, a Redis on loopback, and a daemon to which that folder is hidden."""

    def __enter__(self) -> "Link":
        self.redis = RedisServer()
        self.redis.start()
        self.environment["TORC_API_URL"] = self.redis.url
        self.far = scratch_folder()
        hiding = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
        words = ["run", "--persistent", "--label", "far", "--max-parallel-jobs", "2"]
        self.daemon = subprocess.Popen(
            [*hiding, self.folder, PROGRAMS / "torc", *words],
            cwd=self.far,
            env=self.environment | {"TORC_HOME": str(self.far / "home")},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: self.redis.client.exists("torc:{default}:runners:active"))
        return self

    def __exit__(self, *error: object) -> None:
        self.daemon.terminate()
        self.daemon.wait()
        self.redis.kill()
        shutil.rmtree(self.redis.folder)
        for folder in (self.far, self.folder):
            shutil.rmtree(folder)
            folder.mkdir()

    def run(self, job: dict[str, Any], **paths: str) -> dict[str, float]:
        """Run a job there from its creation to its end, and return what that cost."""
        files = [{"name": name, "path": path} for name, path in paths.items()]
        spec = self.spec([job | {"labels": ["far"]}], files=files)
        aof, sent = self._aof_bytes(), self._sent_bytes()
        began = time.perf_counter()
        follower = self.start("run", spec)
        with _peak_memory([follower.pid, self.daemon.pid, self.redis.process.pid]) as growth:
            if follower.wait():
                raise RuntimeError(self.messages.read_text()[-2000:])
            seconds = time.perf_counter() - began
        return {
            "seconds": seconds,
            "MB more in a process": max(growth) / _MB,
            "MB in the append-only file": (self._aof_bytes() - aof) / _MB,
            "MB sent": (self._sent_bytes() - sent) / _MB,
        }

    def _aof_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.redis.folder.rglob("*.aof"))

    def _sent_bytes(self) -> int:
        return int(self.redis.client.info("stats")["total_net_output_bytes"])


@contextmanager
def _peak_memory(pids: list[int]) -> Iterator[list[int]]:
    """Keep a list up to date with how much each process has grown. A new one counts whole."""
    processes = [psutil.Process(pid) for pid in pids]
    first = [process.memory_info().rss for process in processes]
    growth, is_over = [0] * len(pids), threading.Event()

    def watch() -> None:
        while not is_over.wait(0.05) and all(process.is_running() for process in processes):
            for at, process in enumerate(processes):
                try:
                    growth[at] = max(growth[at], process.memory_info().rss - first[at])
                except psutil.Error:
                    return

    (thread := threading.Thread(target=watch)).start()
    try:
        yield growth
    finally:
        is_over.set()
        thread.join()


@contextmanager
def _sshd() -> Iterator[list[str]]:
    """Yield the start of an scp command that reaches an sshd of our own."""
    folder, port = scratch_folder(), free_port()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", folder / name], check=True)
    settings = {"ListenAddress": f"127.0.0.1:{port}", "HostKey": folder / "host", "PidFile": "none"}
    settings |= {"AuthorizedKeysFile": folder / "user.pub", "StrictModes": "no"}
    settings |= {"Subsystem": "sftp internal-sftp", "PasswordAuthentication": "no"}
    (folder / "config").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "config"]) as server:
        try:
            wait_until(psutil.Process(server.pid).net_connections)
            options = [f"-oUserKnownHostsFile={folder}/known", f"-oUser={getpass.getuser()}"]
            yield ["scp", "-qF", "none", f"-P{port}", f"-i{folder}/user", *options]
        finally:
            server.terminate()


def _write_random(path: Path, megabytes: int) -> None:
    with open(path, "wb") as file:
        for _ in range(megabytes):
            file.write(os.urandom(_MB))


@benchmark
def large(bench: Bench) -> None:
    megabytes = bench.size(2000)
    _write_random(source := scratch_folder() / "large", megabytes)

    def with_torc() -> dict[str, float]:
        # The output differs from the input, so that nothing is spared its way back.
        job = {"name": "a", "command": "mv in out; echo >> out"}
        with Link() as link:
            shutil.copyfile(source, link.folder / "in")
            job_with_files = job | {"input_files": ["i"], "output_files": ["o"]}
            costs = link.run(job_with_files, i="in", o="out")
            if (link.folder / "out").stat().st_size != megabytes * _MB + 1:
                raise RuntimeError("the output did not come back")
        return costs

    def with_scp(scp: list[str]) -> dict[str, float]:
        there, back = source.with_name("there"), source.with_name("back")
        trips = [(str(source), f"127.0.0.1:{there}"), (f"127.0.0.1:{there}", str(back))]
        seconds = sum(timed(subprocess.run, [*scp, *trip], check=True) for trip in trips)
        there.unlink()
        back.unlink()
        return {"seconds": seconds}

    with _sshd() as scp:
        costs = bench.medians({"torc": with_torc, "scp": partial(with_scp, scp)})
    source.unlink()
    rates = {name: 2 * megabytes / cost["seconds"] for name, cost in costs.items()}
    bench.show(f"A file of {megabytes:,} MB, there and back", "MB a second", rates)
    bench.goal("torc / scp", rates["torc"] / rates["scp"], at_least=0.5)
    for what, most in (("MB more in a process", 100), ("MB in the append-only file", 0.1)):
        bench.goal(what, costs["torc"][what], at_most=most)


@benchmark
def small(bench: Bench) -> None:
    count = bench.size(2000)

    def rate() -> float:
        job = {"name": "a", "command": "mv in out", "input_files": ["i"], "output_files": ["o"]}
        with Link() as link:
            (link.folder / "in").mkdir()
            for number in range(count):
                (link.folder / f"in/{number}").write_bytes(os.urandom(4096))
            seconds = link.run(job, i="in", o="out")["seconds"]
            if len(os.listdir(link.folder / "out")) != count:
                raise RuntimeError("the outputs did not come back")
        return 2 * count / seconds

    files_a_second = bench.medians({"torc": rate})["torc"]
    bench.goal(f"{count:,} files of 4 KB, there and back, a second", files_a_second, at_least=500)


@benchmark
def shared(bench: Bench) -> None:
    count, megabytes = bench.size(500), bench.size(100)

    def costs() -> dict[str, float]:
        with Link() as link:
            _write_random(link.folder / "in", megabytes)
            return link.run(sweep(count, "test -s in", input_files=["i"]), i="in")

    cost = bench.medians({"torc": costs})["torc"]
    title = f"{count:,} jobs that share an input of {megabytes:,} MB"
    bench.show(title, "jobs a second", {"torc": count / cost["seconds"]})
    bench.goal("times that it was sent", cost["MB sent"] / megabytes, at_most=1.1)
