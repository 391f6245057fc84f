import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import TIMEOUT, wait_until
from torc.runner.options import RunnerOptions
from torc.runner.run import run_jobs
from torc.spec import spec_from_data


class Site:
    """A scratch folder and a namespace, with runners that live in the test's own process."""

    def __init__(self, store, folder):
        self.store = store
        self.folder = folder
        self.stop = threading.Event()
        self._threads = ThreadPoolExecutor()

    def create(self, jobs, **top):
        """A job is a command, or a dict that may leave its name out."""
        listed = [{"command": job} if isinstance(job, str) else job for job in jobs]
        named = [{"name": f"j{number}"} | job for number, job in enumerate(listed)]
        graph = spec_from_data({"name": "test", "jobs": named} | top).graph
        return self.store.workflows.create(graph)

    def start(self, workflow_id, **options):
        chosen = RunnerOptions(workflow_id=workflow_id, **{"num_cpus": 2} | options)
        return self._threads.submit(run_jobs, self.store, chosen, stop=self.stop)

    def run(self, workflow_id, **options):
        return self.start(workflow_id, **options).result(2 * TIMEOUT)

    def statuses(self, workflow_id):
        return [job.status for job in self.store.jobs.read(workflow_id)]

    def results(self, workflow_id, index=0):
        return list(self.store.results.read(workflow_id, [index]))

    def outcomes(self, workflow_id, index=0):
        return [result.outcome for result in self.results(workflow_id, index)]

    def job_id(self, workflow_id, index=0):
        return self.store.jobs.ids(workflow_id)[index]

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def await_lines(self, name, count=1):
        wait_until(lambda: len(self.lines(name)) >= count)
        return self.lines(name)

    def await_pids(self, name, count=1):
        return [int(line) for line in self.await_lines(name, count)]

    def touch(self, name):
        (self.folder / name).touch()

    def close(self):
        self.stop.set()
        self._threads.shutdown()


@pytest.fixture
def site(store, tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the jobs are POSIX commands")
    monkeypatch.chdir(tmp_path)
    for name in ("SLURM_JOB_ID", "LSB_JOBID"):
        monkeypatch.delenv(name, raising=False)
    made = Site(store, tmp_path)
    yield made
    made.close()
