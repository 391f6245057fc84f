"""Works out the dependencies that jobs inherit when a job between them and others will not run.

In a -> b -> c, deleting or canceling b must not let c start while a runs.
"""

from collections.abc import Callable, Sequence, Set

from torc.store.jobs.barriers import Dependencies

Inherited = dict[int, tuple[int, ...]]
"""For each job that gains any, all of its dependencies, sorted."""


def inherit(
    graph: Dependencies, skipped: Set[int], is_passed_on: Callable[[int], bool]
) -> Inherited:
    """Give the dependents of `skipped` jobs those of their dependencies that are passed on."""
    inherited: Inherited = {}
    behind: dict[int, set[int]] = {}  # By the identity of a barrier's list of dependencies.
    for upstream, downstream in graph.barriers:
        heirs = [job for job in downstream if job not in skipped]
        if not heirs:
            continue
        gained: set[int] = set()
        for own in {id(each): each for each in _of_skipped(graph, skipped, upstream)}.values():
            if id(own) not in behind:
                behind[id(own)] = _look_through(graph, skipped, own, behind)
            gained.update(filter(is_passed_on, behind[id(own)]))
        if not gained.issubset(upstream):
            inherited |= dict.fromkeys(heirs, tuple(sorted(gained.union(upstream))))
    return inherited


def _of_skipped(graph: Dependencies, skipped: Set[int], jobs: Sequence[int]) -> list[Sequence[int]]:
    """The dependencies of each of these jobs that is skipped."""
    return [graph.upstream(job) for job in jobs if job in skipped]


def _look_through(
    graph: Dependencies, skipped: Set[int], upstream: Sequence[int], known: dict[int, set[int]]
) -> set[int]:
    """These jobs, with each skipped one replaced by its own dependencies, however many deep."""
    found: set[int] = set()
    unvisited, seen = [upstream], set()
    for jobs in unvisited:
        if id(jobs) in seen:
            continue
        seen.add(id(jobs))
        if id(jobs) in known:
            found |= known[id(jobs)]
        else:
            found.update(job for job in jobs if job not in skipped)
            unvisited += _of_skipped(graph, skipped, jobs)
    return found
