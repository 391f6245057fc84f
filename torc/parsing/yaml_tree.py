"""Reads YAML into a tree, straight from libyaml's events.

That is several times faster than PyYAML's loader, sees duplicate keys and alias bombs as they come,
and leaves the type of `4:00`, `no` and `3.10` to the schema. No error quotes a value, which
may be a password.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml
from yaml import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from torc.parsing.errors import Place, SpecError
from torc.parsing.scalars import Spelled
from torc.parsing.trees import MAX_DEPTH, TOO_DEEP, refuse_repeated_keys

_Parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

NULLS = ("", "~", "null", "Null", "NULL")
_KNOWN_TAGS = {
    f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "seq", "map")
}
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_MERGE = "<<"

# Aliases may add this many characters, and this many more for each one in the file.
_ALIAS_ALLOWANCE = 5_000_000
_ALIAS_FACTOR = 50

# The commonest slips, each by libyaml's words for it.
_ADVICE = {
    "mapping values are not allowed": "check the indent, and quote text that holds ': '",
    "unknown escape character": "put text with a backslash in single quotes",
    "did not find expected ',' or": "inside [ ] or { }, quote text that holds a brace or bracket",
    "did not find expected key": "check the indent, and quote text that starts with '{' or '['",
}


def parse(text: str, read_plain: Callable[[str], Any]) -> Any:
    """Read a document, or raise SpecError. `read_plain` says what an unquoted scalar stands for."""
    try:
        return _TreeBuilder(text, read_plain).document()
    except yaml.MarkedYAMLError as error:
        cause = f"not valid YAML: {error.problem}"
        if error.context and error.context_mark:
            cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        raise SpecError(cause + _advice(cause, text, line), line=line) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise SpecError(f"not valid YAML: {error.reason}", line=line) from None


def _advice(cause: str, text: str, line: int) -> str:
    lines = text.split("\n", line)[:line]
    if re.match(" *\t", lines[-1]):
        return "; indent with spaces, not tabs"
    if any("\N{NO-BREAK SPACE}" in near for near in lines[-2:]):
        return "; a no-break space stands here or on the line above, in place of a plain one"
    return next((f"; {advice}" for words, advice in _ADVICE.items() if words in cause), "")


class _TreeBuilder:
    """Builds a tree of plain values from the events of the YAML parser."""

    def __init__(self, text: str, read_plain: Callable[[str], Any]) -> None:
        self._text, self._read_plain = text, read_plain
        self._next = _Parser(text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each anchored value, and its length in characters with aliases written out."""
        self._added = 0
        self._allowance = _ALIAS_ALLOWANCE + _ALIAS_FACTOR * len(text)

    def document(self) -> Any:
        """Read the text's document, and return its tree."""
        tree = None
        event: Any
        while event := self._next():
            if type(event) is DocumentStartEvent:
                found = self._value(self._next(), 0)
                if found is not None and tree is not None:
                    raise _error("a file is one YAML document, but a second starts here", event)
                tree = tree if found is None else found
        return tree

    def _value(self, event: Any, depth: int, key: str | None = None) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self._alias(event, key)
        if depth > MAX_DEPTH:
            raise _error(TOO_DEEP, event)
        if event.tag and event.tag not in _KNOWN_TAGS and event.tag not in _TEXT_TAGS:
            raise _error("this YAML tag is not supported; quote text that starts with '!'", event)
        added_before = self._added
        value: Any
        if kind is ScalarEvent:
            is_text = event.tag in _TEXT_TAGS or (event.style and not event.tag)
            value, last = event.value if is_text else self._read_plain(event.value), event
        elif kind is MappingStartEvent:
            value, last = self._mapping(depth + 1)
        else:
            value = []
            while type(last := self._next()) is not SequenceEndEvent:
                item = self._value(last, depth + 1)
                # In a list of values, `NULL` is likelier a word than a gap.
                is_word = (
                    item is None and type(last) is ScalarEvent and last.value in ("Null", "NULL")
                )
                value.append(Spelled(last.value, None) if is_word else item)
        if event.anchor:
            length = last.end_mark.index - event.start_mark.index
            self._anchors[event.anchor] = value, length + self._added - added_before
        return value

    def _mapping(self, depth: int) -> tuple[dict[str, Any], Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        next_event, read_plain = self._next, self._read_plain
        while type(event := next_event()) is ScalarEvent:
            key = event.value
            if key in mapping:
                refuse_repeated_keys(lines(self._text))
            item = next_event()
            if key == _MERGE and not event.style:
                merged = _merge(self._value(item, depth), event) | merged
            elif type(item) is ScalarEvent and not item.anchor and not item.tag:
                mapping[key] = item.value if item.style else read_plain(item.value)
            else:
                mapping[key] = self._value(item, depth, key)
        if type(event) is not MappingEndEvent:
            raise _error("a key must be plain text; quote a value that starts with '{'", event)
        return merged | mapping if merged else mapping, event

    def _alias(self, event: Any, key: str | None) -> Any:
        if event.anchor not in self._anchors:
            cause = "this alias has no finished anchor above it; quote text that starts with '*'"
            raise _error(cause, event)
        value, length = self._anchors[event.anchor]
        # A shared list of dependencies is never copied, however many jobs use it.
        if key != "depends_on" or type(value) is not list or length > len(self._text):
            self._added += length
        if self._added > self._allowance:
            raise _error(f"aliases expand to more than {self._allowance:,} characters", event)
        return value


def _merge(bases: Any, event: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise _error("'<<' merges mappings only", event)
        merged = base | merged
    return merged


def _error(cause: str, event: Any) -> SpecError:
    return SpecError(cause, line=event.start_mark.line + 1)


def lines(text: str) -> Iterator[tuple[Place, int]]:
    """Every place in a document, with its line."""
    next_event = _Parser(text).get_event

    def walk(event: Any, place: Place) -> Iterator[tuple[Place, int]]:
        if type(event) is MappingStartEvent:
            while type(key := next_event()) is not MappingEndEvent:
                yield (*place, key.value), key.start_mark.line + 1
                yield from walk(next_event(), (*place, key.value))
        elif type(event) is SequenceStartEvent:
            position = 0
            while type(item := next_event()) is not SequenceEndEvent:
                yield (*place, position), item.start_mark.line + 1
                yield from walk(item, (*place, position))
                position += 1

    while event := next_event():
        yield from walk(event, ())
