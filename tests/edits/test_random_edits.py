"""After any series of edits, a workflow is what its spec would make afresh."""

import copy
import random

import pytest
from msgspec.structs import replace

from tests.store.helpers import Player
from torc.model.states import JobStatus

NAMES = [f"job{number}" for number in range(9)]


def random_job(rng, name):
    earlier = NAMES[: NAMES.index(name)]
    return {
        "name": name,
        "command": f"echo {rng.randrange(2)}",
        "priority": rng.randrange(2),
        "env": rng.choice([{}, {"A": "1"}]),
        "resource_requirements": rng.choice([None, "small"]),
        "depends_on": rng.sample(earlier, min(len(earlier), rng.randrange(3))),
        "input_files": rng.sample(["f0", "f1", "f2"], rng.randrange(2)),
        "input_user_data": rng.sample(["d0", "d1"], rng.randrange(2)),
    }


def edited(rng, spec):
    spec = copy.deepcopy(spec)
    jobs = {job["name"]: job for job in spec["jobs"]}
    for _ in range(rng.randrange(4)):
        name, kind = rng.choice(NAMES), rng.randrange(9)
        if kind == 0 and len(jobs) > 1:
            jobs.pop(name, None)
        elif kind == 1:
            rng.choice(spec["files"])["path"] = f"in{rng.randrange(6)}"
        elif kind == 2:
            rng.choice(spec["user_data"])["data"] = rng.choice([1, True, "x"])
        elif kind == 3:
            spec["env"] = rng.choice([{}, {"A": "1"}, {"A": "2"}])
        elif kind == 4:
            spec["resource_requirements"][0]["num_cpus"] = rng.randrange(1, 3)
        else:
            fresh = random_job(rng, name)
            key = rng.choice(list(fresh))
            jobs.setdefault(name, fresh)[key] = fresh[key]
    spec["jobs"] = list(jobs.values())
    for job in spec["jobs"]:
        job["depends_on"] = [name for name in job["depends_on"] if name in jobs]
    for section in ("jobs", "files", "user_data"):
        rng.shuffle(spec[section])
    return spec


def meanings(spec):
    """What each job of a spec does, worked out without torc."""
    paths = {each["name"]: each["path"] for each in spec["files"]}
    data = {each["name"]: repr(each["data"]) for each in spec["user_data"]}
    return {
        job["name"]: (
            job["command"],
            spec["env"] | job["env"],
            set(job["depends_on"]),
            {name: paths[name] for name in job["input_files"]},
            {name: data[name] for name in job["input_user_data"]},
        )
        for job in spec["jobs"]
    }


def must_run(before, after):
    old, new, found = meanings(before), meanings(after), set()
    for name in sorted(new):
        if new[name] != old.get(name) or found & new[name][2]:
            found.add(name)
    return found


def contents(store, workflow):
    """A workflow with names in place of ids and positions."""
    files = {row.position: row.value for row in store.files.all(workflow)}
    data = {row.position: row.value for row in store.user_data.all(workflow)}
    jobs = {job.index: job for job in store.jobs.read(workflow)}
    graph = store.jobs.dependencies(workflow)
    described = {
        job.name: (
            job.command,
            job.priority,
            job.profile,
            replace(job.details, input_files=(), input_user_data=()),
            {files[at].name: files[at].path for at in job.details.input_files},
            {data[at].name: repr(data[at].data) for at in job.details.input_user_data},
            {jobs[index].name for index in graph.upstream(job.index)},
            {jobs[index].name for index in store.jobs.upstream(workflow, job.index)},
        )
        for job in jobs.values()
    }
    requirements = {row.value for row in store.requirements.all(workflow)}
    return described, requirements, store.workflows.get(workflow).settings, len(files), len(data)


@pytest.mark.parametrize("seed", range(8))
def test_an_edited_workflow_equals_a_new_one_and_runs_only_what_changed(
    client, store, tmp_path, seed
):
    rng = random.Random(seed)
    for number in range(6):
        (tmp_path / f"in{number}").write_text(str(number))
    spec = {
        "name": "study",
        "env": {},
        "jobs": [random_job(rng, name) for name in NAMES],
        "files": [{"name": f"f{number}", "path": f"in{number}"} for number in range(3)],
        "user_data": [{"name": f"d{number}", "data": 1} for number in range(2)],
        "resource_requirements": [{"name": "small", "num_cpus": 1, "memory": "1m"}],
    }
    workflow = client.create(spec)
    runner = Player(store, workflow, 4)
    runner.run_all()
    for _ in range(12):
        before, spec = spec, edited(rng, spec)
        stored = contents(store, workflow)
        preview = client.rerun(workflow, spec=spec, dry_run=True)
        assert contents(store, workflow) == stored
        done = client.rerun(workflow, spec=spec)
        assert done.reasons == preview.reasons

        order = runner.run_all()
        assert sorted(order) == sorted(must_run(before, spec))
        for job in spec["jobs"]:
            for upstream in set(job["depends_on"]) & set(order):
                assert order.index(upstream) < order.index(job["name"])
        assert client.workflow(workflow).counts[JobStatus.COMPLETED] == len(spec["jobs"])
        assert contents(store, workflow) == contents(store, client.create(spec, hold=True))
