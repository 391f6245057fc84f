"""Writes sets of job indexes as ranges, and reads them back."""

from collections.abc import Iterator, Sequence


def ranges_of(indexes: Sequence[int], longest: int) -> Iterator[tuple[int, int]]:
    """The first and last of each run in sorted, distinct indexes. No run exceeds `longest`."""
    at, count = 0, len(indexes)
    while at < count:
        first = indexes[at]
        length = min(longest, count - at)
        if indexes[at + length - 1] != first + length - 1:
            length = 1
            while indexes[at + length] == first + length:
                length += 1
        yield first, first + length - 1
        at += length


def range_texts(indexes: Sequence[int], most_jobs: int, most_ranges: int) -> list[str]:
    """Write indexes as texts like `3-7,9`, each small enough for a script to take whole."""
    if len(indexes) == 1:
        return [str(indexes[0])]
    if len(indexes) == 2:
        return [f"{indexes[0]},{indexes[1]}"]
    groups: list[list[str]] = [[]]
    jobs = 0
    for first, last in ranges_of(indexes, most_jobs):
        jobs += last - first + 1
        if jobs > most_jobs or len(groups[-1]) == most_ranges:
            groups.append([])
            jobs = last - first + 1
        groups[-1].append(f"{first}-{last}" if last > first else str(first))
    return [",".join(group) for group in groups]


def read_spans(text: bytes) -> list[tuple[int, int]]:
    """The start and stop of each range in one of those texts."""
    spans = []
    for part in text.split(b",") if text else ():
        first, _, last = part.partition(b"-")
        spans.append((int(first), int(last or first) + 1))
    return spans
