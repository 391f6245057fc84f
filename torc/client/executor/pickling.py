"""Pickles a call's arguments, with large values and futures set apart, and unpickles results."""

import concurrent.futures
import functools
import io
import pickle
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple, Self
from weakref import WeakSet

import cloudpickle

from torc.client.executor.functions import is_importable
from torc.client.executor.value_files import ValueFiles
from torc.model.calls import LARGEST_INLINE_BYTES, Pickled
from torc.runner.workers import references, values
from torc.runner.workers.values import ATOMS, PROTOCOL, Pieces

_LARGE_ARRAY_BYTES = 1 << 16
"""An array of this size gets a file of its own, however deep in an argument it lies."""
_CLASS_SETTER = "_class_setstate"

_CachedFunction = type(functools.cache(len))
_sent_classes: WeakSet[type] = WeakSet()


class Arguments(NamedTuple):
    """A pickled call, as in `Call`, and the futures among its arguments."""

    data: bytes
    files: tuple[str, ...] = ()
    futures: tuple[concurrent.futures.Future[Any], ...] = ()


def pickle_call(
    files: ValueFiles, args: tuple[Any, ...], keywords: dict[str, Any], *function: object
) -> Arguments:
    """Pickle the arguments of a call, and its function if one is given."""
    if not function and ATOMS.issuperset(map(type, (*args, *keywords.values()))):
        data = pickle.dumps((args, keywords), PROTOCOL)
        if len(data) <= LARGEST_INLINE_BYTES:
            return Arguments(data)
    with _Call(files) as call:
        try:
            return call.finish(call.dump((args, keywords, *function), _SmallPieces()))
        except _TooLarge:
            own = {name: call.apart(each) for name, each in keywords.items()}
            whole = tuple(map(call.apart, args)), own, *map(call.apart, function)
            return call.finish(call.dump(whole, Pieces()))


def pickle_value(files: ValueFiles, value: object) -> Arguments:
    """Pickle the value of a future that is not the executor's own."""
    with _Call(files) as call:
        pickled = call.finish(call.dump(value, Pieces()))
        if pickled.futures:
            raise pickle.PicklingError("the value of a future cannot hold another future")
        return pickled


def pickle_function(function: object) -> bytes:
    """Pickle a function that holds nothing which can change."""
    _CodePickler(file := io.BytesIO(), PROTOCOL).dump(function)
    return file.getvalue()


def unpickle(value: Pickled, folder: str) -> Any:
    """Unpickle what a call returned or raised."""
    if value.file or _CLASS_SETTER.encode() in value.data:
        return values.load(value, folder, _Unpickler)
    return pickle.loads(value.data)


class _TooLarge(Exception):
    pass


class _SmallPieces(Pieces):
    def write(self, piece: Any) -> None:
        super().write(piece)
        if self.size > LARGEST_INLINE_BYTES:
            raise _TooLarge


class _Reference:
    """Pickles as a call of a function that gives the real value."""

    def __init__(self, function: Callable[..., Any], *arguments: object) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class _Call:
    """The files and futures that the pickles of one call refer to."""

    def __init__(self, store: ValueFiles) -> None:
        self.files: list[str] = []
        self.futures: dict[concurrent.futures.Future[Any], int] = {}
        self._store = store
        self._apart: dict[int, tuple[object, object]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *error: object) -> None:
        if kind:
            self._store.release(self.files)

    def finish(self, pieces: Pieces) -> Arguments:
        if pieces.size > LARGEST_INLINE_BYTES:
            pieces = self.dump(self.saved(pieces), Pieces())
        return Arguments(b"".join(pieces.pieces), tuple(self.files), tuple(self.futures))

    def dump(self, value: object, pieces: Pieces) -> Pieces:
        _Pickler(pieces, self, value).dump(value)
        return pieces

    def apart(self, value: object) -> object:
        """Return a reference to a file with a large value, or else the value."""
        if id(value) not in self._apart:
            pieces = self.dump(value, Pieces())
            is_large = pieces.size > LARGEST_INLINE_BYTES // 2
            self._apart[id(value)] = value, self.saved(pieces) if is_large else value
        return self._apart[id(value)][1]

    def saved(self, pieces: Pieces) -> _Reference:
        self.files.append(self._store.add(pieces))
        return _Reference(values.value_of_file, self.files[-1])


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also sends what cloudpickle does not: the name of code's file, and cached functions."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is CodeType:
            function, arguments = self.dispatch_table[CodeType](value)
            return references.code_of_file, (_Reference(function, *arguments), value.co_filename)
        if type(value) is _CachedFunction and not is_importable(value):
            return references.cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


class _Pickler(_CodePickler):
    def __init__(self, pieces: Pieces, call: _Call, root: object) -> None:
        super().__init__(pieces, PROTOCOL)
        self._call, self._root = call, root

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, concurrent.futures.Future):
            futures = self._call.futures
            return values.value_of_input, (futures.setdefault(value, len(futures)),)
        if isinstance(value, type):
            _sent_classes.add(value)
        is_array = type(value).__name__ == "ndarray" and not value.dtype.hasobject
        if is_array and value.nbytes >= _LARGE_ARRAY_BYTES and value is not self._root:
            return self._call.apart(value).__reduce__()
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    """Leaves the client's own classes alone. cloudpickle would give them the worker's methods."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name == _CLASS_SETTER and module.startswith("cloudpickle"):
            return lambda kind, state: kind if kind in _sent_classes else found(kind, state)
        return found
