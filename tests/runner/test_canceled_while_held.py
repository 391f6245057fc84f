"""What canceling a job does to a workflow that has not started."""

import pytest

from torc import Client


@pytest.mark.parametrize("was_run_before", [False, True])
def test_a_job_that_is_canceled_while_held_stays_canceled(site, was_run_before):
    chain = {"a": [], "b": ["a"], "c": ["b"], "d": ["a"]}
    jobs = [
        {"name": name, "command": f"echo {name} >> ran", "depends_on": after}
        | {"cancel_on_blocking_job_failure": True}
        for name, after in chain.items()
    ]
    with Client(url=site.store.endpoint.display, namespace=site.store.namespace) as client:
        workflow = client.create({"name": "held", "jobs": jobs}, hold=True)
        if was_run_before:
            client.run(workflow)
            client.reset(workflow, status="completed")
            (site.folder / "ran").unlink()
        client.cancel_jobs([site.job_id(workflow, 1)])
        client.run(workflow)
        assert site.lines("ran") == ["a", "d"]
        assert site.statuses(workflow) == ["completed", "canceled", "canceled", "completed"]

        client.reset(workflow, job_ids=[site.job_id(workflow, 0)], start=True)
        assert site.statuses(workflow) == ["ready", "canceled", "canceled", "blocked"]

        client.reset(workflow, job_ids=[site.job_id(workflow, 1)], start=True)
        assert site.statuses(workflow) == ["ready", "blocked", "blocked", "blocked"]
