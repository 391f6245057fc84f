"""Pickles and unpickles values, for workers and their client. A runner never imports this."""

import io
import os
import pickle
import traceback
from contextlib import suppress
from typing import Any

import cloudpickle

from torc.model.calls import LARGEST_INLINE_BYTES, Pickled
from torc.util.replacing import replacement

PROTOCOL = 5
ATOMS = frozenset({int, float, bool, complex, str, bytes, type(None)})
"""The types whose values cannot change, and hold no others."""

_LONGEST_TRACEBACK = 20_000


class RemoteTraceback(Exception):
    """The cause of an exception that a call raised. Its text is the traceback in the worker."""


class ReportedFailure(Exception):
    """Fails a call that has printed why. Its job gets this exit code, and no traceback."""

    code = 1


class Pieces:
    """A file that keeps what a pickler writes. The memory of a large array is not copied."""

    def __init__(self) -> None:
        self.pieces: list[Any] = []
        self.size = 0

    def write(self, piece: Any) -> None:
        """Add the next piece."""
        if isinstance(piece, pickle.PickleBuffer):
            piece = piece.raw()
        self.pieces.append(piece)
        self.size += len(piece)

    def save(self, path: str) -> None:
        """Write the pieces to a file, which appears whole."""
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with replacement(path, 0o666, durable=False) as file:
            file.writelines(self.pieces)


def dump(value: object, folder: str, file: str) -> Pickled:
    """Pickle a value. If it is large, it is saved as `file` in the workflow's folder."""
    if type(value) in (int, float, bool) or value is None:
        data = pickle.dumps(value, PROTOCOL)
        if len(data) <= LARGEST_INLINE_BYTES:
            return Pickled(data)
    cloudpickle.Pickler(pieces := Pieces(), PROTOCOL).dump(value)
    if pieces.size <= LARGEST_INLINE_BYTES:
        return Pickled(b"".join(pieces.pieces))
    pieces.save(os.path.join(folder, file))
    return Pickled(file=file)


def load(pickled: Pickled, folder: str, unpickler: type = pickle.Unpickler) -> Any:
    """Unpickle what `dump` made."""
    if pickled.file:
        with open(os.path.join(folder, pickled.file), "rb") as file:
            return unpickler(file).load()
    return unpickler(io.BytesIO(pickled.data)).load()


class Raised:
    """Pickles an exception so that it comes back as itself, with its traceback as its cause."""

    def __init__(self, error: BaseException) -> None:
        self.text = "".join(traceback.format_exception(error))
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_traceback, (_portable(self._error), self.text[-_LONGEST_TRACEBACK:])


def _with_traceback(error: BaseException, text: str) -> BaseException:
    error.__cause__ = RemoteTraceback(f'\n"""\n{text}"""')
    return error


def _portable(error: BaseException) -> object:
    """Return the first form of an exception that survives pickling.

    Pickle calls the class with `args`, which is wrong for many a class with its own `__init__`.
    """
    with suppress(Exception):
        copy = pickle.loads(cloudpickle.dumps(error, PROTOCOL))
        if type(copy) is type(error) and str(copy) == str(error):
            return error
    state = {name: value for name, value in vars(error).items() if _is_picklable(value)}
    args = tuple(each if _is_picklable(each) else repr(each) for each in error.args)
    if _is_picklable(rebuilt := _Rebuilt(type(error), args, state)):
        return rebuilt
    return RuntimeError(f"{type(error).__qualname__} cannot be pickled: {error}")


def _is_picklable(value: object) -> bool:
    try:
        pickle.loads(cloudpickle.dumps(value, PROTOCOL))
    except Exception:
        return False
    return True


class _Rebuilt:
    def __init__(self, *parts: object) -> None:
        self._parts = parts

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self._parts


def _rebuild(kind: type[BaseException], args: tuple[Any, ...], state: dict[str, Any]) -> Any:
    error = kind.__new__(kind, *args)
    error.args = args
    vars(error).update(state)
    return error


class References:
    """What the pickle of the present call refers to. Only a worker sets it."""

    folder = ""
    inputs: tuple[Pickled, ...] = ()


def value_of_file(file: str) -> Any:
    """Stands in a call's pickle for a large value."""
    return load(Pickled(file=file), References.folder)


def value_of_input(position: int) -> Any:
    """Stands in a call's pickle for a future."""
    return load(References.inputs[position], References.folder)
