"""Fits a tree of plain values to a schema: the one engine for specs, requests and settings.

msgspec converts whatever is already right, at its own speed. Only where it refuses do we look
closer, either to read what the user meant or to say exactly what is wrong.
"""

import enum
import math
import operator
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec

from torc.model.errors import InvalidInput, suggestion
from torc.parsing.errors import SpecError, placed, unknown
from torc.parsing.scalars import Spelled, read_number

T = TypeVar("T")

_FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_BOUNDS = {
    "ge": (operator.ge, "at least"),
    "gt": (operator.gt, "more than"),
    "le": (operator.le, "at most"),
    "lt": (operator.lt, "less than"),
}


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, gc=False):
    """The base of every mapping with fixed keys that users write in a spec."""

    refused: ClassVar[dict[str, str]] = {}
    """Keys that users may expect, each with what to do without it."""
    references: ClassVar[dict[str, str]] = {}
    """Keys that name an entry, each with the section that holds it."""


class Names(tuple[str, ...]):
    """A list that may be long, and that many entries may share without its being copied."""

    __slots__ = ()


class _SharedNames(Names):
    """A long list of names, which is hashed once however many entries have it."""

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hash


class Kind(enum.Enum):
    """What a type of the schema holds."""

    RECORD = enum.auto()
    LIST = enum.auto()
    MAP = enum.auto()
    SCALAR = enum.auto()


@cache
def kind_of(annotation: Any) -> tuple[Kind, Any]:
    """What a type holds: for a list or map the type of its items, else the type without None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return kind_of(next(member for member in arguments if member is not NoneType))
    if origin is Annotated and arguments[0] not in (str, int, float):
        return kind_of(arguments[0])
    if annotation is Names:
        return Kind.LIST, str
    if origin is tuple:
        return Kind.LIST, arguments[0]
    if origin is dict:
        return Kind.MAP, arguments[1]
    is_record = isinstance(annotation, type) and issubclass(annotation, msgspec.Struct)
    return Kind.RECORD if is_record else Kind.SCALAR, annotation


@cache
def fields_of(struct: Any) -> dict[str, Any]:
    """The type of each key of a struct."""
    return {field.encode_name: field.type for field in msgspec.structs.fields(struct)}


@cache
def _attributes_of(struct: Any) -> dict[str, str]:
    return {field.encode_name: field.name for field in msgspec.structs.fields(struct)}


@cache
def _required_of(struct: Any) -> list[str]:
    return [field.encode_name for field in msgspec.structs.fields(struct) if field.required]


def conform(value: Any, struct: type[T], what: str) -> T:
    """Convert a value to a type, or raise a SpecError that calls the value `what`."""
    return cast(T, _Conformer().fit(value, struct, what))


def unknown_key(key: str, struct: Any) -> SpecError:
    """The error for a key that a struct lacks, with what to write in its place."""
    if key in getattr(struct, "refused", ()):
        return SpecError(f"{key!r} is not supported; {struct.refused[key]}", key)
    return unknown("key", key, fields_of(struct), key)


def as_text(value: Any, what: str) -> str:
    """A scalar as it was written."""
    match value:
        case str():
            return value
        case Spelled():
            return value.text
        case int():
            return str(value).lower()
        case float():
            # It comes from Python, where 3.10 has already become 3.1.
            raise SpecError(f"{what} must be text; put the number {value} in quotes")
        case os.PathLike():
            return str(value)
    hint = "; quote text that starts with '{' or holds ': '" if isinstance(value, dict) else ""
    raise _mismatch(what, "text", value, hint)


class _Conformer:
    """Converts the values of one tree to their declared types."""

    def __init__(self) -> None:
        self._shared: dict[int, tuple[Any, Names]] = {}

    def fit(self, value: Any, annotation: Any, what: str) -> Any:
        """Return a value as the annotated type, or raise SpecError with the cause."""
        try:
            return msgspec.convert(value, annotation, dec_hook=self._custom)
        except (msgspec.ValidationError, UnicodeError):
            pass
        kind, inner = kind_of(annotation)
        if kind is Kind.SCALAR:
            return _scalar(value, inner, what)
        if kind is Kind.LIST:
            return self._list(value, annotation, inner, what)
        if not isinstance(value, Mapping):
            raise _mismatch(what, "a mapping of keys to values", value)
        if kind is Kind.MAP:
            return {
                str(key): self._fit_at(key, item, inner, repr(key)) for key, item in value.items()
            }
        return self._record(value, inner, what)

    def _fit_at(self, step: str | int, value: Any, annotation: Any, what: str) -> Any:
        try:
            return self.fit(value, annotation, what)
        except InvalidInput as error:
            raise placed(error, step) from None

    def _custom(self, annotation: Any, value: Any) -> Path | Names:
        """Entries that share one long list, as YAML aliases do, go on sharing it."""
        if annotation is Path:
            return Path(os.path.expanduser(value))
        if id(value) in self._shared:
            return self._shared[id(value)][1]
        return self._share(value, msgspec.convert(value, list[str]))

    def _share(self, value: Any, items: Sequence[str]) -> Names:
        if len(items) <= 8:
            return Names(items)
        self._shared[id(value)] = value, (names := _SharedNames(items))
        return names

    def _list(self, value: Any, annotation: Any, item: Any, what: str) -> tuple[Any, ...]:
        if isinstance(value, str | int | Spelled) and kind_of(item)[0] is Kind.SCALAR:
            value = [value]
        if not isinstance(value, list | tuple | set | frozenset):
            raise _mismatch(what, "a list", value)
        entry = f"an entry of {what}"
        items = tuple(self._fit_at(n, each, item, entry) for n, each in enumerate(value))
        return self._share(value, items) if annotation is Names else items

    def _record(self, value: Mapping[Any, Any], struct: Any, what: str) -> Any:
        fields = fields_of(struct)
        # Often a number such as `timeout: 1.5` is all that msgspec could not read.
        if numbers := [key for key in value if type(value[key]) is Spelled and key in fields]:
            read = {key: self._fit_at(key, value[key], fields[key], repr(key)) for key in numbers}
            with suppress(msgspec.ValidationError, UnicodeError):
                return msgspec.convert({**value, **read}, struct, dec_hook=self._custom)
        fitted = {}
        for key, item in value.items():
            if key not in fields:
                raise unknown_key(str(key), struct)
            if key in getattr(struct, "references", ()) and isinstance(item, Mapping):
                cause = f"{key!r} takes a name; put the entry under {struct.references[key]!r}"
                raise SpecError(f"{cause} at the top of the spec, and name it here", key)
            if item is not None:
                fitted[key] = self._fit_at(key, item, fields[key], repr(key))
        for key in _required_of(struct):
            if key not in fitted:
                raise SpecError(f"{what} needs {key!r}")
        try:
            return struct(**{_attributes_of(struct)[key]: item for key, item in fitted.items()})
        except ValueError as error:
            raise (error if isinstance(error, SpecError) else SpecError(str(error))) from None


def _scalar(value: Any, annotation: Any, what: str) -> Any:
    base, limits = (
        get_args(annotation) if get_origin(annotation) is Annotated else (annotation, None)
    )
    if base in (str, Path):
        text = as_text(value, what)
        if limits and not text:
            raise SpecError(f"{what} cannot be empty")
        if limits and limits.pattern and not re.search(limits.pattern, text):
            raise SpecError(f"{what} must match the pattern {limits.pattern}")
        return base(text)
    if get_origin(base) is Literal:
        word, choices = as_text(value, what), {each.lower(): each for each in get_args(base)}
        if word.lower() not in choices:
            listed = ", ".join(filter(None, choices.values()))
            raise _mismatch(what, f"one of {listed}", word, suggestion(word, choices.values()))
        return choices[word.lower()]
    if base is bool:
        if str(value).lower() not in _FLAGS:
            raise _mismatch(what, "true or false", value)
        return _FLAGS[str(value).lower()]
    return _number(value, base, limits, what)


def _number(value: Any, base: Any, limits: msgspec.Meta | None, what: str) -> Any:
    number: Any = value.value if isinstance(value, Spelled) else value
    if isinstance(value, str):
        number = read_number(value.strip())
    is_number = type(number) is int or (type(number) is float and math.isfinite(number))
    if not is_number or (base is int and number != int(number)):
        raise _mismatch(what, "a whole number" if base is int else "a number", value)
    for name, (holds, words) in _BOUNDS.items():
        bound = getattr(limits, name, None)
        if bound is not None and not holds(number, bound):
            raise _mismatch(what, f"{words} {bound:,}", number)
    return base(number)


def _mismatch(what: str, expected: str, value: Any, hint: str = "") -> SpecError:
    match value:
        case None:
            found = "empty"
        case Mapping():
            found = "a mapping"
        case list() | tuple():
            found = "a list"
        case str() if "://" in value:
            found = "a URL"  # It may hold a secret.
        case _:
            found = repr(value)[:80]
    return SpecError(f"{what} must be {expected}, not {found}{hint}")
