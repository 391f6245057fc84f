"""Seeded random histories, played against both the store and a simple model of it."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest
from msgspec.structs import replace

from tests.store.audit import audit
from tests.store.helpers import Player, create, job
from torc.model.attempts import Outcome
from torc.model.labels import covers
from torc.store import Edit

LABEL_SETS = [(), (), ("a",), ("b",), ("a", "b")]
LICENCES = 3
BROKEN = {"failed", "canceled", "terminated"}


@dataclass
class ModelJob:
    after: list
    priority: int
    profile: object
    status: str = "blocked"
    forced_status: str | None = None
    losses: int = 0
    overruns: int = 0
    results: int = 0


@dataclass
class Model:
    jobs: dict
    is_canceled: bool = False
    players: list = field(default_factory=list)

    def release(self):
        for each in self.jobs.values():  # In dependency order.
            before = {self.jobs[name].status for name in each.after}
            if each.status == "blocked" and before <= BROKEN | {"completed"}:
                cancels = each.profile.cancel_on_blocking_job_failure and before & BROKEN
                each.status = "canceled" if cancels else "ready"

    def end(self, name, outcome):
        each = self.jobs[name]
        each.results += outcome is not Outcome.UNSTARTED
        each.losses += outcome is Outcome.LOST
        each.overruns += outcome is Outcome.OVERRAN
        if each.forced_status:
            self.force(each, each.forced_status, has_ended=True)
        elif outcome in (Outcome.COMPLETED, Outcome.FAILED, Outcome.TERMINATED):
            each.status = str(outcome)
        else:
            each.status = {5: "failed"}.get(each.losses) or {2: "terminated"}.get(
                each.overruns, "ready"
            )

    def force(self, each, status, has_ended=False):
        if each.status == "running" and not has_ended:
            each.forced_status = status
            return
        each.status, each.forced_status = status, None
        if status == "blocked":
            each.losses = each.overruns = 0

    def licences_in_use(self):
        return sum(
            amount
            for one in self.players
            for claim in one.held.values()
            for _, amount in claim.profile.limits
        )

    def fits(self, player, profile):
        capacity, shapes = player.session.offer.capacity, [profile.shape]
        shapes += (claim.profile.shape for claim in player.held.values())
        return covers(player.session.offer.labels, profile.labels) and all(
            sum(getattr(shape, amount) for shape in shapes) <= getattr(capacity, amount)
            for amount in ("num_cpus", "memory_mib", "num_gpus")
        )


def random_jobs(rng, count):
    jobs, earlier = [], [()]
    for number in range(count):
        fresh = [f"j{other}" for other in rng.sample(range(number), min(number, rng.randint(0, 4)))]
        earlier.append(rng.choice([fresh, fresh, rng.choice(earlier)]))
        jobs.append(
            job(
                f"j{number}",
                earlier[-1],
                rng.choice([0, 0, 1, 5]),
                cpus=rng.choice([1, 1, 2, 4]),
                memory=rng.choice([100, 700]),
                gpus=rng.choice([0, 0, 0, 1]),
                runtime=rng.choice([10, 100]),
                labels=rng.choice(LABEL_SETS),
                limits=rng.choice([(), (), (), (("licence", rng.randint(1, 2)),)]),
                cancel_on_blocking_job_failure=rng.random() < 0.6,
            )
        )
    return jobs


class History:
    def __init__(self, store, seed):
        self.store, self.rng = store, random.Random(seed)
        store.limits.set("licence", LICENCES)
        jobs = random_jobs(self.rng, 30)
        self.workflow = create(store, *jobs)
        self.model = Model({name: ModelJob(list(after), *rest) for name, after, *rest in jobs})
        self.model.release()
        for _ in range(4):
            self.join()

    def join(self, labels=None, cpus=None):
        rng = self.rng
        player = Player(
            self.store,
            rng.choice([self.workflow, None]),
            cpus=cpus or rng.randint(1, 6),
            memory=rng.choice([1000, 4000]),
            gpus=1 if cpus else rng.randint(0, 1),
            labels=rng.choice(LABEL_SETS) if labels is None else labels,
        )
        self.model.players.append(player)

    def exchange(
        self,
        player=None,
        outcomes=(Outcome.COMPLETED,) * 10 + tuple(set(Outcome) - {Outcome.PENDING_FAILED}),
    ):
        rng, model = self.rng, self.model
        player = player or rng.choice(model.players)
        ended = [name for name in player.held if rng.random() < 0.7]
        outcome = rng.choice(sorted(outcomes))
        for name in ended:
            model.end(name, outcome)
        model.release()
        claimed = player.finish(*ended, outcome=outcome)
        claims = [player.held.pop(name) for name in claimed]
        for claim in claims:
            own = model.jobs[claim.name]
            assert own.status == "ready", "claimed early, or twice"
            assert claim.profile == own.profile
            assert model.fits(player, own.profile), "on the wrong runner, or over capacity"
            own.status, player.held[claim.name] = "running", claim
        assert model.licences_in_use() <= LICENCES
        assert {
            player.held[name].token for name in player.held if model.jobs[name].forced_status
        } == set(player.turn.stop)
        if not player.held:
            waiting = [each for each in model.jobs.values() if each.status == "ready"]
            assert not any(
                model.fits(player, each.profile) and not each.profile.limits for each in waiting
            ), "idle beside work"

    def lose(self):
        player = self.model.players.pop(self.rng.randrange(len(self.model.players)))
        self.store.runners.lose(player.id)
        for name in player.held:
            self.model.end(name, Outcome.LOST)
        player.finish(*player.held)
        assert not player.turn.claims and player.turn.draining
        self.join()

    def relabel(self):
        index = self.rng.randrange(len(self.model.jobs))
        each, labels = self.model.jobs[f"j{index}"], self.rng.choice(LABEL_SETS)
        each.profile, each.priority = replace(each.profile, labels=labels), self.rng.randint(0, 9)
        edit = Edit(priority=each.priority, profile=lambda old: replace(old, labels=labels))
        self.store.jobs.edit(self.workflow, [index], edit)

    def cancel(self):
        self.store.workflows.cancel(self.workflow)
        self.model.is_canceled = True
        for each in self.model.jobs.values():
            if each.status in ("blocked", "ready", "running"):
                self.model.force(each, "canceled")

    def rerun(self):
        jobs = list(self.model.jobs.values())
        chosen = [
            at for at, each in enumerate(jobs) if each.status in BROKEN or self.rng.random() < 0.05
        ]
        chosen = self.store.jobs.dependencies(self.workflow).with_downstream(chosen)
        self.store.workflows.reset(self.workflow, chosen, start=True)
        for at, each in enumerate(jobs):
            if at in chosen or (self.model.is_canceled and each.forced_status):
                self.model.force(each, "blocked")
        self.model.is_canceled = False

    def check(self):
        self.model.release()
        stored = {
            each.name: (each.status, each.priority) for each in self.store.jobs.read(self.workflow)
        }
        assert stored == {
            name: (each.status, each.priority) for name, each in self.model.jobs.items()
        }


@pytest.mark.parametrize("seed", range(20))
def test_the_store_follows_the_model(store, seed):
    history = History(store, seed)
    steps = {
        history.exchange: 60,
        history.lose: 4,
        history.relabel: 5,
        history.cancel: 1,
        history.rerun: 3,
    }
    for number in range(150):
        history.rng.choices(list(steps), list(steps.values()))[0]()
        history.check()
        if number % 50 == 0:
            audit(store)

    results = [result.index for result in store.results.read(history.workflow)]
    assert [results.count(at) for at in range(30)] == [
        each.results for each in history.model.jobs.values()
    ]
    for player in history.model.players:
        player.session.leave()
    store.workflows.delete(history.workflow)


def test_many_runners_at_once_run_every_job_once_and_in_order(store):
    store.limits.set("licence", LICENCES)
    jobs = random_jobs(random.Random(1), 1500)
    workflow, after = create(store, *jobs), {name: before for name, before, *_ in jobs}
    done, started = set(), []

    def play(number):
        player = Player(store, workflow, 4 + number, 4000, 1, labels=[(), ("a", "b")][number % 2])
        player.claim()
        while not player.turn.workflow_over:
            for name in player.held:
                assert done.issuperset(after[name])
                started.append(name)
            assert sum(claim.profile.shape.num_cpus for claim in player.held.values()) <= 4 + number
            if not player.held:
                player.session.listen().next(0.05)
            done.update(player.held)
            player.finish(*player.held)
        player.session.listen().close()

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(play, range(12)))
    assert sorted(started) == sorted(after)
