"""Short ways to make graphs and play a runner."""

from torc.model.attempts import Measures, Offer, Outcome, Report
from torc.model.graph import JobGraph, JobProfile
from torc.model.resources import MIB, Capacity, Requirement
from torc.model.workflow import WorkflowSettings


def profile(cpus=None, memory=1, gpus=0, nodes=1, runtime=0, **fields):
    """Without `cpus`, the built-in default requirement."""
    if cpus is not None:
        fields["requirement"] = Requirement("needs", cpus, memory * MIB, gpus, nodes, runtime)
    return JobProfile(**fields)


def job(name, after=(), priority=0, **needs):
    return name, after, priority, profile(**needs)


def graph(*jobs):
    made = JobGraph(WorkflowSettings("test"))
    indexes = {name: index for index, (name, *_) in enumerate(jobs)}
    shared = {}
    for name, after, priority, own in jobs:
        if id(after) not in shared:
            shared[id(after)] = tuple(sorted(indexes[other] for other in after))
        made.jobs.add(name, f"run {name}", own, priority=priority, dependencies=shared[id(after)])
    return made


def create(store, *jobs, **options):
    return store.workflows.create(graph(*jobs), **options)


def statuses(store, workflow):
    return {each.name: each.status for each in store.jobs.read(workflow)}


def report(claim, outcome=Outcome.COMPLETED, delay=0):
    return Report(claim, outcome, Measures(int(outcome is not Outcome.COMPLETED), 0.5), delay)


class Player:
    """A runner without processes. `held` has its claims by job name."""

    def __init__(self, store, workflow, cpus=1, memory=None, gpus=0, seconds_left=None, **offer):
        capacity = offer.pop("capacity", Capacity(cpus, memory, gpus))
        self.store = store
        self.session = store.runners.join(
            Offer(capacity, workflow_id=workflow, **offer), seconds_left
        )
        self.held = {}

    @property
    def id(self):
        return self.session.id

    def finish(self, *names, outcome=Outcome.COMPLETED, delay=0, claim=True):
        """Report these jobs, and return the names of the new claims."""
        reports = [report(self.held[name], outcome, delay) for name in names]
        self.turn = self.session.exchange(reports, claim=claim)
        for name in names:
            del self.held[name]
        self.held |= {each.name: each for each in self.turn.claims}
        return [each.name for each in self.turn.claims]

    claim = finish

    def run_all(self):
        """Complete jobs until none comes, and return their names in order."""
        order = [*self.held, *self.claim()]
        while self.held or self.turn.maintenance_in == 0:
            self.store.maintain()
            order += self.finish(*self.held)
        return order
