"""Collects the ready jobs of one label set that have no runner, and gives each cause once."""

from torc.model.records import Queue
from torc.services.explain import Reason, Situation
from torc.services.explain.allocations import coming_allocations
from torc.services.explain.reason import jobs_are

_MOST_EXPLAINED = 8

_Groups = dict[object, tuple[Situation, list[Queue]]]


class WithoutRunner:
    """The queues of one label set that no runner would take, from any number of workflows."""

    def __init__(self) -> None:
        self._stranded: _Groups = {}
        self._expecting: _Groups = {}
        """Those that an allocation on its way will take."""

    @property
    def stranded(self) -> int:
        """How many of the jobs nothing is going to take."""
        return sum(queue.ready for _, queues in self._stranded.values() for queue in queues)

    def add(self, situation: Situation, queues: list[Queue], is_covered: bool) -> None:
        """Add one workflow's queues. `is_covered` says that some runner has their labels."""
        stranded = [queue for queue in queues if _is_stranded(situation, queue)]
        expecting = [queue for queue in queues if queue not in stranded]
        for groups, own in ((self._stranded, stranded), (self._expecting, expecting)):
            for group in situation.alike(own):
                first = group[0]
                # Labels that no runner has are the same cause in every workflow.
                key = first.shape.limits if first.labels and not is_covered else first
                groups.setdefault(key, (situation, []))[1].extend(group)

    def reasons(self) -> list[Reason]:
        """Say why the jobs wait, beginning with those that are stranded."""
        groups = [*self._stranded.values(), *self._expecting.values()]
        found = [each.explain_queues(queues) for each, queues in groups[:_MOST_EXPLAINED]]
        if rest := sum(queue.ready for _, queues in groups[_MOST_EXPLAINED:] for queue in queues):
            text = f"Of other kinds, {jobs_are(rest)} without a runner too."
            found.append(Reason("more", text, "`torc why --workflow ID` explains each workflow."))
        return list(filter(None, found))


def _is_stranded(situation: Situation, queue: Queue) -> bool:
    return (
        bool(queue.labels)
        or situation.exceeds_limit(queue)
        or not coming_allocations(situation, queue.shape)
    )
