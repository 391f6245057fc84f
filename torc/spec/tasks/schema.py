"""Defines every key of a task file, with its type."""

from typing import Any, ClassVar, Literal

import msgspec

from torc.parsing.conform import Record
from torc.spec.fields import Name, Texts
from torc.spec.tasks.dfm import ADVICE


class Parameter(Record, frozen=True, kw_only=True):
    """The long form of a value under `with`."""

    type: Literal["str", "int", "float", "bool", "list", "path"] | None = None
    value: Any = None
    desc: str | None = None
    doc: str | None = None


class Task(Record, frozen=True, kw_only=True):
    """A shell script, or without one a point where other tasks join."""

    name: Name | None = None
    root: Name | None = None
    export: Name | None = None
    local: Name | None = None
    desc: str | None = None
    doc: str | None = None
    uses: Name | None = None
    needs: Texts = ()
    feeds: Texts = ()
    run: str | None = None
    shell: Name | None = None
    tags: tuple[Any, ...] = ()
    parameters: dict[str, Any] | None = msgspec.field(default=None, name="with")

    refused: ClassVar[dict[str, str]] = dict.fromkeys(
        (
            *("consumes", "produces", "passthrough", "iff", "strategy", "control", "body"),
            *("tasks", "override", "cache", "uptodate", "pytask", "rundir", "scope"),
            *("on_error", "max_failures", "let", "set"),
        ),
        ADVICE,
    )


class Import(Record, frozen=True, kw_only=True):
    """Another task file or library, by path or name."""

    name: Name | None = None
    path: Name | None = None
    alias: Name | None = msgspec.field(default=None, name="as")


class Package(Record, frozen=True, kw_only=True):
    """A torc task file."""

    tasks: tuple[Task, ...]
    name: Name | None = None
    desc: str | None = None
    doc: str | None = None
    imports: tuple[Any, ...] = ()
    parameters: dict[str, Any] | None = msgspec.field(default=None, name="with")
    tags: tuple[Any, ...] = ()

    refused: ClassVar[dict[str, str]] = dict.fromkeys(
        ("fragments", "types", "configs", "overrides", "uses", "filters"),
        ADVICE,
    )


class Wrapped(Record, frozen=True, kw_only=True):
    """A torc task file."""

    package: Package
