"""Every write is carried out by Redis, loses its reply, is sent again, and counts once."""

from contextlib import closing

import pytest

from tests.store.helpers import Player, create, job
from torc.client.environment import local_caller
from torc.model.attempts import Outcome
from torc.model.states import JobStatus
from torc.model.workflow import UserData
from torc.services.jobs.spawning import SpawnRequest, spawn
from torc.spec.job_spec import NewJob
from torc.store import Edit, Store

JOBS = (
    job("a", priority=2, limits=(("seat", 1),)),
    job("b", priority=1),
    job("c", ["a", "b"]),
    job("d"),
)


class Scene:
    """A workflow of which `a` and `b` are running."""

    def __init__(self, store):
        self.store = store
        store.limits.set("seat", 3)
        self.id = create(store, *JOBS)
        self.runner = Player(store, self.id, 2)
        self.runner.claim()

    def create(self):
        create(self.store, *JOBS)

    def join_and_claim(self):
        return Player(self.store, self.id, 2).claim()

    def report(self):
        return self.runner.finish("a"), self.runner.turn.refused

    def report_a_retry(self):
        return self.runner.finish("a", outcome=Outcome.RETRY), self.runner.held["a"].retries_used

    def renew(self):
        return self.runner.session.renew()

    def leave(self):
        self.runner.session.leave()

    def evict(self):
        self.store.runners.lose(self.runner.id, "evicted")

    def drain(self):
        self.store.runners.drain(self.runner.id)
        return self.runner.finish("a")

    def spawn(self):
        request = SpawnRequest(jobs=(NewJob(name="child", command="true"),), state={"n": 1})
        spawned = spawn(self.store, local_caller(), self.runner.held["a"].job_id, request)
        return len(spawned.spawned_job_ids), spawned.iteration, spawned.is_replay

    def edit(self):
        self.store.jobs.edit(self.id, [3], Edit(name="renamed", priority=7))

    def cancel_a_job(self):
        self.store.jobs.end(self.id, [0, 3], JobStatus.CANCELED)

    def delete_a_job(self):
        self.store.jobs.delete(self.id, [3])

    def cancel(self):
        self.store.workflows.cancel(self.id)

    def reset(self):
        self.store.workflows.reset(self.id, start=True)

    def delete(self):
        self.store.workflows.delete(self.id)

    def set_a_limit(self):
        self.store.limits.set("seat", 5)

    def delete_a_limit(self):
        self.store.limits.set("spare", 1)
        self.store.limits.delete("spare")

    def update_a_document(self):
        return self.store.documents.update(self.id, "count", int, lambda old: (old or 0) + 1)

    def add_a_row(self):
        self.store.user_data.add(self.id, [UserData("note")])

    def add_an_event(self):
        self.store.events.add(self.id, "milestone")

    def state(self):
        """Without ids, of which a replay may skip some."""
        store = self.store
        runners = [(each.claimed, each.in_use) for each in store.runners.active()]
        return store.limits.list(), runners, [self._of(each) for each in store.workflows.all()]

    def _of(self, workflow):
        store, id = self.store, workflow.id
        return (
            (workflow.run_id, workflow.counts, workflow.is_canceled),
            [(job.name, job.status, job.priority, job.attempt_id) for job in store.jobs.read(id)],
            [(result.index, result.outcome) for result in store.results.read(id)],
            [(event.kind, event.index, event.status) for event in store.events.read(id)],
            [row.value.name for row in store.user_data.all(id)],
            store.documents.raw(id, "count"),
        )


WRITES = [name for name in vars(Scene) if not name.startswith("_") and name != "state"]


@pytest.mark.parametrize("write", WRITES)
def test_a_write_whose_replies_are_lost_ends_as_one_whose_replies_are_not(store, far, proxy, write):
    has_just_lost = False

    def every_other(request):
        nonlocal has_just_lost
        has_just_lost = not has_just_lost
        return has_just_lost

    with closing(Store(store.endpoint, "undisturbed")) as undisturbed:
        lucky, unlucky = Scene(undisturbed), Scene(far)
        proxy.drop_replies(every_other)
        assert getattr(unlucky, write)() == getattr(lucky, write)()
        proxy.heal()
        assert proxy.dropped
        assert unlucky.state() == lucky.state()
