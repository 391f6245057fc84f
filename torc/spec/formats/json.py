"""Reads JSON and JSON5 with one parser, so a comment or a trailing comma is never an error."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import pyjson5

from torc.parsing.errors import Place, SpecError
from torc.parsing.scalars import Spelled, read_literal
from torc.parsing.trees import MAX_DEPTH, TOO_DEEP, refuse_repeated_keys

_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_TOKEN = rf"{_COMMENT}|({_STRING}|[^\s,:{{}}\[\]/]+|[{{}}\[\]])"
_REST = r"[^\s,:{}\[\]/]*+"
_AT_NUMBER = r"[-+.0-9]|(?:NaN|Infinity)(?:\s|//[^\n]*+|/\*.*?\*/)*+(?:[,}\]]|\Z)"
_NEXT_NUMBER = rf"(?:{_STRING}|{_COMMENT}|[\s,:{{}}\[\]]++|(?!{_AT_NUMBER}).{_REST})*+({_REST})"
_MINUS_ZERO = re.compile(r"-0[\s,\]}]|-0\Z")
_STRICT = msgspec.json.Decoder(float_hook=lambda text: Spelled(text, float(text)))


def parse(text: str) -> Any:
    """Read a text into a tree whose numbers remember their spelling, or raise SpecError."""
    if not text.strip():
        return None
    try:
        tree = pyjson5.decode(text, maxdepth=MAX_DEPTH)
    except pyjson5.Json5DecoderException as error:
        raise _syntax_error(error, text) from None
    if _may_repeat_a_key(text, tree):
        refuse_repeated_keys(lines(text))
    # pyjson5 hides how a number was spelled. msgspec tells it of the floats in strict JSON.
    if not _MINUS_ZERO.search(text):
        with suppress(msgspec.DecodeError):
            return _STRICT.decode(text)
    written = filter(None, re.findall(_NEXT_NUMBER, text, re.DOTALL))
    return _with_numbers(tree, map(read_literal, written))


def _with_numbers(value: Any, numbers: Iterator[int | Spelled]) -> Any:
    """Replace a tree's numbers, which the parser keeps in the order of the text."""
    if type(value) is dict:
        return {key: _with_numbers(item, numbers) for key, item in value.items()}
    if type(value) is list:
        return [_with_numbers(item, numbers) for item in value]
    return next(numbers) if type(value) in (int, float) else value


def _may_repeat_a_key(text: str, tree: Any) -> bool:
    """The parser keeps only the last of two equal keys, and so loses a colon."""
    colons = msgspec.json.encode(tree).count(b":")
    if re.search(r"\\(?:u00|x)3[aA]", text):
        return True
    if text.count(":") == colons:
        return False
    return re.sub(rf"({_STRING})|{_COMMENT}", r"\1", text, flags=re.DOTALL).count(":") != colons


def _syntax_error(error: Exception, text: str) -> SpecError:
    message = str(error.args[0])
    near = re.search(r"(?: starting)? near (\d+)", message)
    line = text.count("\n", 0, max(int(near[1]) - 1, 0)) + 1 if near else 1
    if isinstance(error, pyjson5.Json5NestingTooDeep):
        return SpecError(TOO_DEEP, line=line)
    message = message.replace(near[0], "") if near else message
    message = re.sub(r"b'(.*?)'", r"\1", message).replace("JSON5Value", "a value")
    message = re.sub(r"U\+([0-9a-f]{4,6})", lambda code: repr(chr(int(code[1], 16))), message)
    return SpecError(f"not valid JSON: {message[0].lower()}{message[1:]}", line=line)


def lines(text: str) -> Iterator[tuple[Place, int]]:
    """Every place in a text that parses, with its line."""

    def tokens() -> Iterator[tuple[str, int]]:
        line, counted = 1, 0
        for match in re.finditer(_TOKEN, text, re.DOTALL):
            if match[1]:
                line += text.count("\n", counted, match.start())
                counted = match.start()
                yield match[1], line

    stream = tokens()

    def walk(opener: str, place: Place) -> Iterator[tuple[Place, int]]:
        if opener not in ("{", "["):
            return
        for position, (token, line) in enumerate(stream):
            if token in ("}", "]"):
                return
            step = position if opener == "[" else next(iter(pyjson5.decode(f"{{{token}:0}}")))
            yield (*place, step), line
            yield from walk(token if opener == "[" else next(stream)[0], (*place, step))

    return walk(next(stream, ("", 1))[0], ())
