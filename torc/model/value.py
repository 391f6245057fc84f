"""Defines the base class of every value that is stored."""

import msgspec


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """Immutable, and stored as JSON without its defaults.

    A default is therefore part of the stored format: changing one changes what old data means.
    """
