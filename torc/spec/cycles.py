"""Finds a cycle among dependencies."""

from collections.abc import Iterator, Sequence

_NEW, _OPEN, _DONE = range(3)


def find_cycle(dependencies: Sequence[Sequence[int]]) -> list[int] | None:
    """Jobs of which each depends on the next, and the last on the first.

    A set of dependencies that many jobs share, as one object, is visited once.
    """
    if _all_point_back(dependencies):
        return None
    states = bytearray(len(dependencies))
    cleared: set[int] = set()
    for root in range(len(dependencies)):
        path: list[int] = []
        pending: list[Iterator[int]] = [iter((root,))]
        while True:
            job = next(pending[-1], None)
            if job is None:
                if not path:
                    break
                pending.pop()
                states[path[-1]] = _DONE
                cleared.add(id(dependencies[path.pop()]))
            elif states[job] == _OPEN:
                return path[path.index(job) :]
            elif states[job] == _NEW and id(dependencies[job]) not in cleared:
                states[job] = _OPEN
                path.append(job)
                pending.append(iter(dependencies[job]))
    return None


def _all_point_back(dependencies: Sequence[Sequence[int]]) -> bool:
    """Most specs list a job after those it waits for, and then there is no cycle."""
    checked: set[int] = set()
    for job, upstream in enumerate(dependencies):
        if upstream and id(upstream) not in checked:
            if max(upstream) >= job:
                return False
            if len(upstream) > 8:
                checked.add(id(upstream))
    return True
