"""Keeps the text that came from a token, such as `${files.input.NAME}`, up to date."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple, replace

from torc.model.workflow import File, UserData


class Token(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The part of a stored command that a file's path or a record's data has filled."""

    start: int
    stop: int
    kind: Literal["file", "data"]
    name: str


def refill(
    text: str, tokens: Sequence[Token], files: Iterable[File], user_data: Iterable[UserData]
) -> str:
    """Return a command with the present paths and data of its job's files and records."""
    paths = {file.name: file.path for file in files}
    records = {record.name: record for record in user_data}
    for start, stop, kind, name in map(astuple, reversed(tokens)):
        old = text[start:stop]
        if kind == "file":
            new = paths.get(name, old)
        else:
            new = _text_of(records[name], old) if name in records else old
        if new != old:
            text = text[:start] + new + text[stop:]
    return text


def template(text: str, tokens: Sequence[Token]) -> str:
    """Return a command with the kind and name of each token in place of what filled it."""
    for start, stop, kind, name in map(astuple, reversed(tokens)):
        text = f"{text[:start]}\0{kind} {name}\0{text[stop:]}"
    return text


def renamed(tokens: Iterable[Token], kind: str, old: str, new: str) -> tuple[Token, ...]:
    """Return tokens after a file or record has got another name."""
    return tuple(
        replace(token, name=new) if (token.kind, token.name) == (kind, old) else token
        for token in tokens
    )


def same_json(one: Any, other: Any) -> bool:
    """Compare two values as JSON, in which `true` is not `1`."""
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


def _text_of(record: UserData, old: str) -> str:
    """The old text stands while it means the same, since it has numbers as they were spelled."""
    if record.data is None:
        return record.name
    with suppress(msgspec.MsgspecError):
        if same_json(msgspec.json.decode(old), record.data):
            return old
    return msgspec.json.encode(record.data).decode()
