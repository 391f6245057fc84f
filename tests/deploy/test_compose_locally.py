"""The compose file's own commands, environment and health checks, as local processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.redis_server import free_port
from tests.server.brokers import server_program
from tests.support import ROOT, TIMEOUT, wait_until

pytestmark = pytest.mark.slow
DOCS = ROOT / "docs" / "deployment.md"


class Containers:
    """Stands in for Docker: a folder for each service, and loopback ports for its network."""

    def __init__(self, services, folder):
        self._services = services
        self._folder = folder
        self._port = str(free_port())
        self._local = {
            "broker:": "127.0.0.1:",
            "0.0.0.0": "127.0.0.1",
            "6379": self._port,
            "8090": str(free_port()),
            "/start-broker.sh": str(ROOT / "deploy" / "start-broker.sh"),
        }
        self.running = {}
        (folder / "bin").mkdir()
        (folder / "bin" / "redis-server").symlink_to(server_program())

    def up(self, *names):
        for name in names:
            command = self._services[name]["command"]
            if name == "broker":
                command = [*command, "--bind", "127.0.0.1", "--port", "6379"]
            with (self._folder / f"{name}.log").open("a") as log:
                self.running[name] = self._start(name, command, stdout=log, stderr=log)
        for name in names:
            wait_until(lambda name=name: self._is_healthy(name), 2 * TIMEOUT)

    def exec(self, name, *command, input=""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self._start(name, command, text=True, **pipes)
        out, err = process.communicate(input)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def stop(self, *names):
        stopping = [self.running.pop(name) for name in names]
        for process in stopping:
            process.terminate()
        for process in stopping:
            try:
                process.wait(TIMEOUT)
            finally:
                process.kill()

    def data(self, name):
        (self._folder / name).mkdir(exist_ok=True)
        return self._folder / name

    def logs(self):
        return "".join(path.read_text() for path in self._folder.glob("*.log"))

    def _is_healthy(self, name):
        assert self.running[name].poll() is None, self.logs()
        return self.exec(name, *self._services[name]["healthcheck"]["test"][1:]).returncode == 0

    def _start(self, name, command, **options):
        programs = [Path(sys.executable).parent, self._folder / "bin", os.environ["PATH"]]
        env = {"PATH": os.pathsep.join(map(str, programs)), "HOME": str(self.data(name))}
        given = self._services[name]["environment"]
        env |= {key: self._localized(value) for key, value in given.items()}
        words = [self._localized(str(word)) for word in command]
        return subprocess.Popen(words, cwd=self.data(name), env=env, **options)

    def _localized(self, text):
        return re.sub("|".join(map(re.escape, self._local)), lambda hit: self._local[hit[0]], text)


@pytest.fixture
def containers(services, tmp_path):
    if not shutil.which("redis-cli"):
        pytest.skip("redis-cli is not on PATH")
    started = Containers(services, tmp_path)
    yield started
    try:
        started.stop(*(started.running.keys() - {"broker"}))
    finally:
        started.stop(*started.running)


def torc(containers, *args, input=""):
    result = containers.exec("dashboard", "torc", "-f", "json", *args, input=input)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def create_example(containers):
    spec = (ROOT / "examples" / "yaml" / "labeled_jobs.yaml").read_text()
    return torc(containers, "create", "-", input=spec)["workflow_id"]


def test_the_labeled_example_runs_on_the_right_services(containers, services):
    containers.up("broker")
    containers.up(*(name for name, service in services.items() if "build" in service))
    workflow = create_example(containers)
    wait_until(lambda: torc(containers, "status", workflow)["is_complete"])

    nodes = torc(containers, "compute-nodes", "list", workflow)["items"]
    pids = {node["id"]: node["pid"] for node in nodes}
    names = {process.pid: name for name, process in containers.running.items()}
    results = torc(containers, "results", "list", workflow)["items"]
    assert {result["status"] for result in results} == {"completed"}
    assert {result["job_name"]: names[pids[result["compute_node_id"]]] for result in results} == {
        **{f"simulate_{case}": "runner" for case in range(1, 5)},
        "convert": "windows-gpu",
        "render": "windows-gpu",
    }

    # Wherever a workflow was created, its jobs run in the runners' own volume.
    folders = {result["workdir"] for result in results}
    assert folders == {str(containers.data(name)) for name in ("runner", "windows-gpu")}

    arguments = [psutil.Process(pid).cmdline() for pid in names]
    assert "hunter2" not in containers.logs() + str(arguments)
    unknown = containers.exec("runner", "env", "-u", "TORC_PASSWORD", "torc", "ping")
    assert "needs a password" in unknown.stderr


def test_the_broker_is_backed_up_and_restored_as_the_docs_say(containers):
    containers.up("broker")
    workflow = create_example(containers)
    assert containers.exec("broker", "redis-cli", "-p", 6379, "--rdb", "torc.rdb").returncode == 0
    torc(containers, "delete", workflow, "--no-prompts")
    containers.stop("broker")

    [script] = re.findall(r"broker sh -ec '(.*?)'", DOCS.read_text(), re.DOTALL)
    assert containers.exec("broker", "sh", "-ec", script).returncode == 0
    containers.up("broker")
    assert torc(containers, "status", workflow)["jobs_by_status"]["ready"] == 4
