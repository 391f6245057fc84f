"""Searches names with regular expressions, many at a time.

A sweep gives each of its jobs a pattern of its own, such as `^sim_17_.*$`. Trying each on every
name would be quadratic, so a pattern is cut at its rarest literal text, the names that hold that
text are looked up, and only the shared pieces before and after it are ever compiled.
"""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

from torc.parsing.errors import SpecError

_FEW = 4
_MOST_TRIES = 200_000_000
_ATOM = re.compile(
    r"""(?:(?P<literal>(?:(?:[^\\\[\](){}|.^$*+?]|\\[^\w<>])(?![*+?{]))+)
    | \\. | \[\^?\]?(?:[^\]\\]|\\.)*\] | \{[^}]*\} | .)""",
    re.VERBOSE | re.DOTALL,
)
# Syntax that looks beyond its own text, or that the two engines read differently.
_UNUSUAL = re.compile(r"\(\?(?!:)|\\[^\WdDsSwW]|\[[^\]]*(?:\[|--|&&|~~|\|\|)|[*+?}]\+")
_REPEATED_GROUP = re.compile(r"\)[*+{]")
_CHOICE = re.compile(r"[*+?{|]")


class _Cut(NamedTuple):
    """A pattern cut into a literal text and the parts before and after it."""

    head: str
    literal: str
    tail: str


def search_all(patterns: set[str], names: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
    """Each pattern, with the indexes of the names that it finds. A bad pattern finds none."""
    longest = max(map(len, names), default=0)
    tame = {pattern for pattern in patterns if _is_tame(pattern, longest)}
    options = {pattern: _cuts(pattern) for pattern in tame} if len(patterns) > _FEW else {}
    uses = Counter(cut.literal for ways in options.values() for cuts in ways for cut in cuts)
    chosen = {
        pattern: [min(cuts, key=lambda c: (uses[c.literal], -len(c.literal))) for cuts in ways]
        for pattern, ways in options.items()
        if ways and all(ways)
    }
    occurrences = _occurrences({cut.literal for cuts in chosen.values() for cut in cuts}, names)
    for pattern in patterns:
        try:
            if pattern in chosen:
                found = [n for cut in chosen[pattern] for n in _matches(cut, occurrences, names)]
            else:
                search = _quick_searcher(pattern) if pattern in tame else searcher(pattern)
                found = list(compress(range(len(names)), map(search, names)))
        except (SpecError, re.error, OverflowError):
            found = []
        yield pattern, found


def _quick_searcher(pattern: str) -> Callable[[str], Any]:
    """Python's engine is faster, so RE2 takes only what could make it backtrack for long."""
    try:
        return re.compile(pattern).search
    except (re.error, OverflowError, RecursionError):
        return searcher(pattern)


def searcher(pattern: str) -> Callable[[str], Any]:
    """Compile a pattern with RE2, whose time is linear, or raise SpecError."""
    import re2  # Slow to import, and most patterns do without it.

    options = re2.Options()
    options.log_errors = False
    try:
        search: Callable[[str], Any] = re2.compile(pattern, options).search
    except re2.error as error:
        reason = os.fsdecode(error.args[0])
        raise SpecError(f"{pattern!r} is not a valid regular expression: {reason}") from None
    return search


def _is_tame(pattern: str, longest_name: int) -> bool:
    if _UNUSUAL.search(pattern) or _REPEATED_GROUP.search(pattern):
        return False
    choices = _CHOICE.findall(pattern.replace("(?:", "("))
    repeats = len(choices) - choices.count("|")
    # At worst, Python's engine tries every way to share a name out among the start and the repeats.
    return len(choices) <= 8 and math.comb(longest_name + repeats + 1, repeats + 1) <= _MOST_TRIES


def _cuts(pattern: str) -> list[list[_Cut]]:
    """For each alternative of a pattern, the ways to cut it at text that it must match."""
    ways: list[list[_Cut]] = []
    literals: list[re.Match[str]] = []
    start = depth = 0
    for atom in _ATOM.finditer(pattern + "|"):
        text = atom[0]
        if atom["literal"]:
            if not depth and "$" not in pattern[start : atom.start()]:
                literals.append(atom)
        elif text == "|" and not depth:
            end = atom.start()
            ways.append(
                [
                    _Cut(pattern[start : at.start()], _unescaped(at[0]), pattern[at.end() : end])
                    for at in literals
                ]
            )
            literals, start = [], atom.end()
        else:
            depth += (text == "(") - (text == ")")
    return ways if start > len(pattern) else []


def _unescaped(literal: str) -> str:
    return re.sub(r"\\(.)", r"\1", literal, flags=re.DOTALL) if "\\" in literal else literal


def _occurrences(literals: set[str], names: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
    """Each literal's places, as a name's index and an offset in it. One pass for each length."""
    by_length = defaultdict(list)
    for literal in literals:
        by_length[len(literal)].append(literal)
    found: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for length, group in by_length.items():
        lead = os.path.commonprefix(group)  # noqa: RUF071
        for index, name in enumerate(names):
            offset = name.find(lead)
            while 0 <= offset <= len(name) - length:
                if (window := name[offset : offset + length]) in literals:
                    found[window].append((index, offset))
                offset = name.find(lead, offset + 1)
    return found


def _matches(
    cut: _Cut, occurrences: dict[str, list[tuple[int, int]]], names: Sequence[str]
) -> Iterator[int]:
    head, tail = _compiled(cut.head + r"\Z").search, _compiled(cut.tail).match
    for index, offset in occurrences.get(cut.literal, ()):
        if tail(names[index], offset + len(cut.literal)) and head(names[index], 0, offset):
            yield index


_compiled = lru_cache(maxsize=20_000)(re.compile)
