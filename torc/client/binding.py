"""Makes a client's methods of services, so that each signature and docstring is written once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Protocol, TypeVar

from torc.services.caller import Caller

if TYPE_CHECKING:
    from torc.store import Store

P = ParamSpec("P")
R = TypeVar("R")


class _Client(Protocol):
    """What a client must have for services to become its methods."""

    @property
    def store(self) -> "Store": ...

    @property
    def caller(self) -> Caller: ...


def with_store(
    service: Callable[Concatenate["Store", P], R],
) -> Callable[Concatenate[_Client, P], R]:
    """Make a method that calls a service with the client's store."""

    def method(self: _Client, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return service(self.store, *args, **kwargs)

    return _described(method, service, bound=1)


def with_caller(
    service: Callable[Concatenate["Store", Caller, P], R],
) -> Callable[Concatenate[_Client, P], R]:
    """Make a method that calls a service with the client's store and caller."""

    def method(self: _Client, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return service(self.store, self.caller, *args, **kwargs)

    return _described(method, service, bound=2)


def _described(method: Callable[P, R], service: Callable[..., R], bound: int) -> Callable[P, R]:
    """Give a method the service's docstring and signature, with `self` for its first parameters."""
    signature = inspect.signature(service)
    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [own, *list(signature.parameters.values())[bound:]]
    vars(method)["__signature__"] = signature.replace(parameters=parameters)
    return wraps(service)(method)
