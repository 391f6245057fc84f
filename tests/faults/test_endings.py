"""However a job ends, those that wait for it hear of it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runner.jobs import wait_for
from tests.store.helpers import Player, create, job, statuses
from tests.support import TIMEOUT, wait_until
from torc import Client
from torc.model.attempts import Outcome

ENDINGS = {
    "exit 1": ({"command": "exit 1"}, "failed"),
    "timeout": ({"command": "sleep 60", "timeout": "1s"}, "terminated"),
    "launch": ({"command": "true", "workdir": "missing"}, "failed"),
    "cancel": ({"command": f"echo >> started; {wait_for('never')}"}, "canceled"),
    "five losses": ({"command": "true"}, "failed"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_way_of_not_succeeding_settles_the_dependents(site, ending):
    first, status = ENDINGS[ending]
    after = {"command": "true", "depends_on": ["j0"]}
    workflow = site.create([first, after, after | {"cancel_on_blocking_job_failure": False}])
    for _ in range(5 if ending == "five losses" else 0):
        player = Player(site.store, workflow)
        player.claim()
        site.store.runners.lose(player.id)
    runner = site.start(workflow)
    if ending == "cancel":
        site.await_lines("started")
        Client(store=site.store).cancel_jobs([site.job_id(workflow)])
    assert runner.result(TIMEOUT).reason == "workflow_over"
    assert site.statuses(workflow) == [status, "canceled", "completed"]


@pytest.mark.slow
def test_waiting_for_an_instant_job_never_misses_its_end(site):
    client = Client(store=site.store)
    site.start(None, persistent=True)
    with ThreadPoolExecutor(5) as threads:
        ends = threads.map(lambda _: client.wait(site.create(["true"]), TIMEOUT), range(500))
        assert [workflow.counts["completed"] for workflow in ends] == [1] * 500
    site.close()


@pytest.mark.parametrize(("change", "status"), [("cancel", "canceled"), ("reset", "uninitialized")])
def test_a_retry_that_is_due_but_not_yet_released_yields_to_a_change(store, change, status):
    workflow = create(store, job("a"))
    player = Player(store, workflow)
    player.finish(*player.claim(), outcome=Outcome.RETRY, delay=0.001, claim=False)
    reported_at = store.now()
    wait_until(lambda: store.now() > reported_at + 0.002)
    getattr(store.workflows, change)(workflow)
    assert statuses(store, workflow) == {"a": status}
