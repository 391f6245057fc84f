"""Merges layers of settings. The types of the schema decide how each key merges.

A section (a Struct) merges key by key. A table of names adds up, and a repeated name is replaced
whole. A list is replaced, unless it is marked APPENDED. A section lists other spellings of its
keys in a class variable named ALIASES.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from torc.model.errors import InvalidInput, suggestion
from torc.parsing.conform import Kind, conform, fields_of, kind_of
from torc.parsing.errors import SpecError, at
from torc.settings.layer import Key, Layer, place

APPENDED = msgspec.Meta(extra={"appended": True})
"""Marks a list to which each layer adds."""
BESIDE_FILE = msgspec.Meta(extra={"beside_file": True})
"""Marks paths that are relative to the file that names them."""


class Merged:
    """The values of several layers, each with the sources that gave it."""

    def __init__(self, schema: type) -> None:
        self._schema = schema
        self.values: dict[Key, Any] = {}
        self._layers: dict[Key, list[Layer]] = {}

    def add(self, layer: Layer) -> set[Key]:
        """Merge a layer over the earlier ones, and return the keys that it sets."""
        try:
            leaves = list(_leaves(layer.values, self._schema, (), layer.folder))
        except SpecError as error:
            key = tuple(step for step in error.place if isinstance(step, str))
            raise InvalidInput(f"{layer.locate(key)}: {error.cause}") from None
        for key, value, appended in leaves:
            if appended and key in self.values:
                self.values[key] += value
                self._layers[key].append(layer)
            else:
                self.values[key] = value
                self._layers[key] = [layer]
        return {key for key, _, _ in leaves}

    def forget(self, key: Key) -> None:
        """Give a key its default again."""
        self.values.pop(key, None)
        self._layers.pop(key, None)

    def origins(self) -> dict[str, str]:
        """The sources of each dotted key that has a value."""
        return {
            ".".join(key): ", ".join(layer.source for layer in layers)
            for key, layers in self._layers.items()
        }

    def convert(self) -> Any:
        """Build the settings. If a section refuses its values, name where the bad one came from."""
        try:
            return self._convert()
        except SpecError as error:
            raise InvalidInput(self._blame(error)) from None

    def _convert(self, without: Key = ()) -> Any:
        nested: dict[str, Any] = {}
        for key, value in self.values.items():
            if key != without:
                place(nested, key, value)
        return conform(nested, self._schema, "the settings")

    def _blame(self, error: SpecError) -> str:
        """Find the key without which the error goes away."""
        for key in reversed(self.values):
            try:
                self._convert(without=key)
            except SpecError as other:
                if str(other) == str(error):
                    continue
            where = ", ".join(layer.locate(key) for layer in self._layers[key])
            return f"{where}: {'.'.join(key)}: {error.cause}"
        return str(error)


def _leaves(
    value: Any, annotation: Any, key: Key, folder: Path | None
) -> Iterator[tuple[Key, Any, bool]]:
    """The units that merge: each key, its checked value, and whether that is appended."""
    kind, inner = kind_of(annotation)
    marks = getattr(annotation, "__metadata__", ())
    if value is None or (value == "" and BESIDE_FILE in marks):
        return
    if kind is Kind.RECORD and isinstance(value, Mapping):
        for name, item in _known_keys(value, inner, key):
            yield from _leaves(item, fields_of(inner)[name], (*key, name), folder)
    elif kind is Kind.MAP and isinstance(value, Mapping):
        for name, item in value.items():
            yield (*key, name), _checked({} if item is None else item, inner, (*key, name)), False
    else:
        given = [item for item in value if item is not None] if isinstance(value, list) else value
        value = _checked(given, annotation, key)
        if BESIDE_FILE in marks:
            paths = value if kind is Kind.LIST else [value]
            whole = tuple(Path(os.path.abspath((folder or Path()) / path)) for path in paths)
            value = whole if kind is Kind.LIST else whole[0]
        yield key, value, APPENDED in marks


def _known_keys(given: Mapping[str, Any], section: Any, key: Key) -> Iterator[tuple[str, Any]]:
    known = [name for name in fields_of(section) if not name.startswith("_")]
    for written, item in given.items():
        name = getattr(section, "ALIASES", {}).get(written, written)
        if name not in known:
            cause = f"unknown setting {'.'.join((*key, written))!r}{suggestion(written, known)}"
            raise SpecError(cause, *key, written)
        if name == written or name not in given:
            yield name, item


def _checked(value: Any, annotation: Any, key: Key) -> Any:
    with at(*key):
        if _holds_nul(value):
            raise SpecError(f"{'.'.join(key)} must be text without a NUL character")
        return conform(value, annotation, ".".join(key))


def _holds_nul(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_nul, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "\0" in value
