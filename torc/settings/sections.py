"""Defines the base of every section of the settings, and the types that sections share."""

from typing import Annotated

from msgspec import Meta, Struct

from torc.settings.merge import APPENDED

Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(gt=0)]
Additive = Annotated[tuple[str, ...], APPENDED]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings."""
