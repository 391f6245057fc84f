"""Finds the cycles among dependencies."""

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


def strong_components(dependencies: Sequence[Sequence[int]]) -> list[int]:
    """Number the jobs so that two have the same number if each leads to the other.

    These are the strongly connected components, by Kosaraju's method. A set of dependencies that
    many jobs share becomes one more node, and so is followed once.
    """
    shared = {id(upstream): upstream for upstream in dependencies}
    node_of = {key: len(dependencies) + at for at, key in enumerate(shared)}
    links = [*([node_of[id(upstream)]] for upstream in dependencies), *shared.values()]
    back_links: list[list[int]] = [[] for _ in links]
    for node, targets in enumerate(links):
        for target in targets:
            back_links[target].append(node)
    numbers = [-1] * len(links)
    for root in reversed(_finishing_order(links)):
        reached = [root]
        for node in reached:
            if numbers[node] < 0:
                numbers[node] = root
                reached += back_links[node]
    return numbers[: len(dependencies)]


def _finishing_order(links: Sequence[Sequence[int]]) -> list[int]:
    """List the nodes in the order in which a depth-first search leaves them."""
    order, seen = [], bytearray(len(links))
    path: list[tuple[int, Iterator[int]]] = [(-1, iter(range(len(links))))]
    while path:
        if (node := next(path[-1][1], None)) is None:
            order.append(path.pop()[0])
        elif not seen[node]:
            seen[node] = True
            path.append((node, iter(links[node])))
    return order[:-1]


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
