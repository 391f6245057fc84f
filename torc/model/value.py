"""The bases of every value that is stored, and of every one that users write."""

from typing import ClassVar

import msgspec


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """Immutable, and stored as JSON without its defaults.

    A default is therefore part of the stored format: changing one changes what old data means.
    """


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, gc=False):
    """As users write it in a file, which `torc.spec.conform` reads."""

    refused: ClassVar[dict[str, str]] = {}
    """Keys that users may expect, each with what to do without it."""
    references: ClassVar[dict[str, str]] = {}
    """Keys that name an entry, each with the section that holds it."""
