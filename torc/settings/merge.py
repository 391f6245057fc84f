"""Merging layers of settings. The types of the schema decide how each key merges.

A section (a Struct) merges key by key. A table of names adds up, and a repeated name is replaced
whole. A list is replaced, unless it is marked APPENDED. A section lists other spellings of its
keys in a class variable named ALIASES.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect as types

from torc.model.errors import InvalidInput, suggestion

APPENDED = msgspec.Meta(extra={"appended": True})
"""Marks a list to which each layer adds."""
BESIDE_FILE = msgspec.Meta(extra={"beside_file": True})
"""Marks paths that are relative to the file that names them."""

Key = tuple[str, ...]

_TRUTH = {"yes": True, "on": True, "no": False, "off": False}


class Layer(NamedTuple):
    source: str
    """A file, variable or flag, as the user would name it."""
    values: Mapping[str, Any]
    folder: Path | None = None


class Merged:
    """The values of several layers, each with the sources that gave it."""

    def __init__(self, schema: type) -> None:
        self._schema = schema
        self._type = types.type_info(schema)
        self.values: dict[Key, Any] = {}
        self.sources: dict[Key, list[str]] = {}

    def add(self, layer: Layer) -> set[Key]:
        """Merge a layer over the earlier ones, and return the keys that it sets."""
        try:
            leaves = list(_leaves(layer.values, self._type, (), layer.folder))
        except InvalidInput as error:
            raise InvalidInput(f"{layer.source}: {error}") from None
        for key, value, appended in leaves:
            if appended and key in self.values:
                self.values[key] += value
                self.sources[key].append(layer.source)
            else:
                self.values[key] = value
                self.sources[key] = [layer.source]
        return {key for key, _, _ in leaves}

    def forget(self, key: Key) -> None:
        self.values.pop(key, None)
        self.sources.pop(key, None)

    def convert(self) -> Any:
        """The settings. An error names the source of the value at fault."""
        try:
            return self._convert(self.values)
        except msgspec.ValidationError as error:
            raise InvalidInput(self._blame(str(error))) from None

    def _convert(self, values: Mapping[Key, Any]) -> Any:
        nested: dict[str, Any] = {}
        for key, value in values.items():
            place(nested, key, value)
        return msgspec.convert(nested, self._schema, strict=False, dec_hook=_to_path)

    def _blame(self, problem: str) -> str:
        """Find the key without which the problem goes away."""
        cause, _, path = problem.partition(" - at `$.")
        for key in reversed(self.values):
            try:
                self._convert({other: self.values[other] for other in self.values if other != key})
            except msgspec.ValidationError as error:
                if str(error) == problem:
                    continue
            name = max(".".join(key), path.rstrip("`").replace("[...]", f".{key[-1]}"), key=len)
            return f"{', '.join(self.sources[key])}: {name}: {cause}"
        return problem


def place(nested: dict[str, Any], key: Key, value: Any) -> None:
    """Set a value deep inside nested dictionaries."""
    for part in key[:-1]:
        nested = nested.setdefault(part, {})
    nested[key[-1]] = value


def _to_path(kind: type, value: Any) -> Any:
    if kind is Path and isinstance(value, str | Path):
        return Path(value)
    raise TypeError(f"Expected a path, got `{type(value).__name__}`")


def _leaves(
    value: Any, kind: types.Type, key: Key, folder: Path | None
) -> Iterator[tuple[Key, Any, bool]]:
    """The units that merge: key, value, and whether it is appended."""
    if value is None:
        return
    plain, marks = _unwrap(kind)
    if isinstance(plain, types.StructType):
        for name, item, item_kind in _fields(value, plain, key):
            yield from _leaves(item, item_kind, (*key, name), folder)
    elif isinstance(plain, types.DictType):
        for name, item in _tidy(value, kind, key, folder).items():
            yield (*key, name), item, False
    else:
        yield key, _tidy(value, kind, key, folder), "appended" in marks


def _tidy(value: Any, kind: types.Type, key: Key, folder: Path | None) -> Any:
    """Refuse unknown keys, and bring what people write to the form that the type wants."""
    kind, marks = _unwrap(kind)
    if isinstance(kind, types.StructType):
        return {
            name: _tidy(item, item_kind, (*key, name), folder)
            for name, item, item_kind in _fields(value, kind, key)
            if item is not None
        }
    if isinstance(kind, types.DictType):
        return {
            name: _tidy(item, kind.value_type, (*key, name), folder)
            for name, item in _mapping(value, key).items()
        }
    if isinstance(kind, types.CollectionType):
        items = value if isinstance(value, list | tuple) else [value]
        item_kind = types.Metadata(kind.item_type, extra=marks)
        return [_tidy(item, item_kind, key, folder) for item in items]
    if "beside_file" in marks and isinstance(value, str | Path):
        return os.path.abspath(os.path.join(folder or "", os.path.expanduser(value)))
    if isinstance(kind, types.StrType) and type(value) in (int, float):
        return str(value)
    if isinstance(kind, types.BoolType) and isinstance(value, str):
        return _TRUTH.get(value.lower(), value)
    return value


def _unwrap(kind: types.Type) -> tuple[types.Type, dict[str, Any]]:
    """A type without its annotations, and the marks among those."""
    if isinstance(kind, types.Metadata):
        return kind.type, kind.extra or {}
    return kind, {}


def _fields(value: Any, kind: types.StructType, key: Key) -> Iterator[tuple[str, Any, types.Type]]:
    known = {field.encode_name: field.type for field in kind.fields if field.name[0] != "_"}
    given = _mapping(value, key)
    for written, item in given.items():
        name = getattr(kind.cls, "ALIASES", {}).get(written, written)
        if name not in known:
            dotted = ".".join((*key, written))
            raise InvalidInput(f"unknown setting {dotted!r}{suggestion(written, known)}")
        if name == written or name not in given:
            yield name, item, known[name]


def _mapping(value: Any, key: Key) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{'.'.join(key)} must hold keys and values")
    return {str(name): item for name, item in value.items()}
