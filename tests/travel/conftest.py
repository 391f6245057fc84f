"""A workflow's folder, and runners in the test's own process that cannot see it."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

import pytest

from tests.store.audit import audit
from tests.support import TIMEOUT, wait_until
from torc import Client
from torc.runner.context import choices, contexts, daemon
from torc.runner.options import RunnerOptions
from torc.runner.run import run_jobs
from torc.services.caller import Caller
from torc.services.workflows.creation import create_workflow
from torc.services.workflows.events import wait
from torc.settings import Settings
from torc.spec import spec_from_data


def spec_of(jobs, **top):
    """A job lists paths in `reads` and `writes`, and has the label `far` by default."""
    paths = sorted(
        {path for job in jobs for key in ("reads", "writes") for path in job.get(key, ())}
    )
    names = {path: f"f{number}" for number, path in enumerate(paths)}
    listed = [
        {"name": f"j{number}", "labels": ["far"]}
        | {key: value for key, value in job.items() if key not in ("reads", "writes")}
        | {"input_files": [names[path] for path in job.get("reads", ())]}
        | {"output_files": [names[path] for path in job.get("writes", ())]}
        for number, job in enumerate(jobs)
    ]
    files = [{"name": name, "path": path} for path, name in names.items()]
    return {"name": "test", "jobs": listed, "files": files} | top


def tree(folder):
    """What a folder holds besides torc's own files: by name, the mode and the bytes."""
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if not name.startswith((".torc-", "torc_output")):
            found[name] = path.stat().st_mode & 0o777, path.read_bytes() if path.is_file() else None
    return found


class World:
    def __init__(self, store, folder):
        self.store, self.folder = store, folder
        self.home, self.far = folder / "home", folder / "far"
        self.home.mkdir()
        self.far.mkdir()
        self._threads = ThreadPoolExecutor(8)
        self._stops = []
        self.is_audited = True

    def write(self, name, content="", mode=0o644):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)

    def create(self, *jobs, home=None, **top):
        with chdir(home or self.home):
            graph = spec_from_data(spec_of(jobs, **top)).graph
        return create_workflow(self.store, Caller("test", str(home or self.home)), graph)

    def start(self, workflow_id=None, store=None, **options):
        """Start a runner. Its future has a `stop`."""
        self._stops.append(stop := threading.Event())
        chosen = RunnerOptions(workflow_id=workflow_id, **{"max_parallel_jobs": 2} | options)
        future = self._threads.submit(run_jobs, store or self.store, chosen, stop=stop)
        future.stop = lambda: (stop.set(), future.result(TIMEOUT))
        return future

    def start_far(self, workflow_id=None, cache_gb=1, **options):
        own = {"labels": ("far",), "workdir": self.far, "output_dir": self.folder / "far_output"}
        settings = Settings(home=self.folder / "far_state", file_cache_gb=cache_gb)
        return self.start(workflow_id, settings=settings, persistent=True, **own | options)

    def start_here(self, workflow_id):
        return self.start(workflow_id, output_dir=self.home / "torc_output")

    def wait(self, workflow_id):
        """Serves the files, as `torc wait` does. Returns the jobs' statuses."""
        wait(self.store, workflow_id, TIMEOUT)
        return self.statuses(workflow_id)

    def rerun(self, workflow_id):
        Client(store=self.store, force=True).rerun(workflow_id)

    def statuses(self, workflow_id):
        return [job.status for job in self.store.jobs.read(workflow_id)]

    def results(self, workflow_id, index=0):
        return list(self.store.results.read(workflow_id, [index]))

    def await_reason(self, workflow_id, kind):
        from torc.services.explain import Situation

        def found():
            reason = Situation(self.store, self.store.workflows.get(workflow_id)).leading_reason()
            return reason.kind == kind and reason

        return wait_until(found)

    def close(self):
        for stop in self._stops:
            stop.set()
        self._threads.shutdown()


@pytest.fixture
def world(store, tmp_path, monkeypatch):
    """Runners with the label `far` are made blind to every workflow's folder.

    test_machines.py does that with real mount namespaces.
    """
    if sys.platform == "win32":
        pytest.skip("the jobs are POSIX commands")
    monkeypatch.chdir(tmp_path)
    made = World(store, tmp_path)
    _blind_far_runners(monkeypatch, made)
    yield made
    made.close()
    if made.is_audited:
        audit(store)


def _blind_far_runners(monkeypatch, world):
    from torc.runner.travel.step import Travel

    real_place, real_init, real_choice = daemon.place_of, Travel.__init__, choices.choose_folder

    def place_of(settings, workdir):
        is_far = os.path.basename(workdir) == "far" or "far_output" in workdir
        return (True, False) if is_far else real_place(settings, workdir)

    def init(self, store, session, options, *rest):
        real_init(self, store, session, options, *rest)
        if "far" in options.labels:
            self.home.close()
            self.home.sync = lambda: None

    def choose_folder(options, workflow):
        if "far" not in options.labels or options.workdir:
            return real_choice(options, workflow)
        return os.path.join(options.output_dir, "work", f"wf{workflow.id}")

    monkeypatch.setattr(contexts, "place_of", place_of)
    monkeypatch.setattr(daemon, "place_of", place_of)
    monkeypatch.setattr(daemon, "choose_folder", choose_folder)
    monkeypatch.setattr(Travel, "__init__", init)
