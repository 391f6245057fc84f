"""Reads what `scontrol` prints, and Slurm's short forms of lists."""

import re
from itertools import product

_FIELD = re.compile(r"(?:^|\s)([A-Z]\w*)=(\S*)")
_HOST_PATTERN = re.compile(r"(?:[^,\[]|\[[^\]]*\])+")


def records(listing: str, key: str) -> dict[str, dict[str, str]]:
    """Return the fields of each line of `scontrol --oneliner show`, by the value of `key`."""
    # Reversed, so that text in a comment at the end of a line cannot replace a field.
    rows = (dict(reversed(_FIELD.findall(line))) for line in listing.splitlines())
    return {row[key]: row for row in rows if key in row}


def threads_per_core(node: dict[str, str]) -> int:
    """Return how many of a node's CPUs share a core, which Slurm gives to one step at a time."""
    cores = int(node.get("Sockets", 0)) * int(node.get("CoresPerSocket", 0))
    return max(int(node.get("CPUTot", 0)) // cores, 1) if cores else 1


def expand_hosts(hostlist: str) -> list[str]:
    """Spell out a list of hosts such as `n[01-03,7],gpu1`."""
    names = []
    for pattern in _HOST_PATTERN.findall(hostlist):
        parts = re.split(r"\[([^\]]*)\]", pattern)
        choices = [_numbers(part) if at % 2 else [part] for at, part in enumerate(parts)]
        names += ["".join(pieces) for pieces in product(*choices)]
    return names


def expand_counts(text: str) -> list[int]:
    """Spell out a count for each node, such as `8(x2),7`."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", text)
    return [int(count) for count, times in runs for _ in range(int(times or 1))]


def _numbers(ranges: str) -> list[str]:
    return [
        str(number).zfill(len(first))
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges)
        for number in range(int(first), int(last or first) + 1)
    ]
