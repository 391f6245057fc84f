"""Random histories of runners and users on a broker that now and then loses its last writes."""

import random

import pytest

from tests.store.audit import audit
from tests.store.helpers import Player, create, job
from torc.model.attempts import Outcome
from torc.model.states import JobStatus
from torc.store import Edit

JOBS = 12
ENDS = [Outcome.COMPLETED] * 4 + [Outcome.RETRY] * 4 + list(Outcome)


class History:
    """A claim counts as executing from the exchange that hands it over until it is reported."""

    def __init__(self, store, server, rng):
        self.store, self.server, self.rng = store, server, rng
        store.limits.set("seat", 2)
        self.id = create(store, *map(self._job, range(JOBS)))
        self.players = [self._player() for _ in range(3)]
        self.save()

    def _job(self, number):
        after = [f"j{other}" for other in range(number) if self.rng.random() < 0.15]
        return job(f"j{number}", after, limits=(("seat", 1),) if number % 3 == 0 else ())

    def _player(self):
        return Player(self.store, self.rng.choice([self.id, None]), 2)

    def _some_jobs(self):
        return self.rng.sample(range(JOBS), self.rng.randrange(1, 5))

    def take_a_turn(self):
        player = self.rng.choice(self.players)
        ended = [name for name in player.held if self.rng.random() < 0.6]
        outcome = self.rng.choice(ENDS)
        delay = self.rng.choice([0, 0.001, 0.001, 0.02]) if outcome is Outcome.RETRY else 0
        for name in player.finish(*ended, outcome=outcome, delay=delay):
            assert sum(name in each.held for each in self.players) == 1, f"{name} runs twice"

    def replace_a_runner(self):
        player = self.players.pop(self.rng.randrange(3))
        if self.rng.random() < 0.5:
            player.session.leave()
        else:
            self.store.runners.lose(player.id)
        self.players.append(self._player())
        # A forgotten farewell would hold jobs for a lease.
        self.save()

    def maintain(self):
        self.store.maintain()

    def cancel(self):
        self.store.workflows.cancel(self.id)

    def cancel_jobs(self):
        self.store.jobs.end(self.id, self._some_jobs(), JobStatus.CANCELED)

    def rerun(self):
        roots = self.rng.choice([self._some_jobs(), range(JOBS)])
        chosen = self.store.jobs.dependencies(self.id).with_downstream(roots)
        self.store.workflows.reset(self.id, chosen, start=self.rng.random() < 0.8)

    def edit(self):
        self.store.jobs.edit(self.id, self._some_jobs(), Edit(priority=self.rng.randrange(3)))

    def save(self):
        self._lose_power = self.server.checkpoint()
        self.has_unsaved_commands = False

    def lose_power(self):
        """The runners must restore their work, unless a user's command is forgotten with it."""
        before = self._work()
        self._lose_power()
        stops = [each for one in self.rng.sample(self.players, 3) for each in one.session.renew()]
        assert self.has_unsaved_commands or self._work() == before
        for player in self.players:
            lost = [name for name, claim in player.held.items() if claim.token in stops]
            player.finish(*lost, outcome=Outcome.HANDED_BACK, claim=False)
        self.save()

    def _work(self):
        jobs = self.store.jobs.read(self.id)
        return [
            (each.name, each.status, each.runner_id)
            for each in jobs
            if each.status in ("running", "completed")
        ]

    def finish(self):
        """Whatever has happened, a rerun must be able to complete every job."""
        for player in self.players:
            player.finish(*player.held, claim=False)
        audit(self.store)
        assert not self.store.workflows.get(self.id).counts["running"]
        self.store.workflows.reset(self.id, start=True)
        assert len(self.players[0].run_all()) == JOBS
        for player in self.players:
            player.session.leave()
        self.store.workflows.delete(self.id)


COMMANDS = {History.rerun: 4, History.cancel: 1, History.cancel_jobs: 1, History.edit: 1}
STEPS = {
    History.take_a_turn: 30,
    History.maintain: 3,
    History.save: 3,
    History.lose_power: 3,
    History.replace_a_runner: 1,
    **COMMANDS,
}


@pytest.mark.parametrize("seed", range(4))
def test_no_job_runs_twice_at_once_or_is_stranded(store, server, seed):
    rng = random.Random(seed)
    history = History(store, server, rng)
    for step in rng.choices(list(STEPS), list(STEPS.values()), k=300):
        step(history)
        if step in COMMANDS:
            history.has_unsaved_commands = True
            if rng.random() < 0.7:
                history.save()
    history.finish()
