"""Reads YAML specs, whose unquoted numbers and flags remember their spelling."""

from typing import Any

from torc.parsing import yaml_tree
from torc.parsing.scalars import Spelled, read_number, spelled

_WORDS: dict[str, Any] = {
    **dict.fromkeys(yaml_tree.NULLS),
    "true": True,
    "false": False,
    **{word: Spelled(word, word[0] == "T") for word in ("True", "TRUE", "False", "FALSE")},
}
_NUMBER_STARTS = frozenset("0123456789+-.")

lines = yaml_tree.lines


def parse(text: str) -> Any:
    """Read a text into a tree, or raise SpecError."""
    return yaml_tree.parse(text, read_plain)


def read_plain(text: str) -> Any:
    """What an unquoted scalar stands for. Its spelling can always be had back."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in _NUMBER_STARTS and (number := read_number(text)) is not None:
        return spelled(text, number)
    return text
