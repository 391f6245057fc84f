"""Reads from a method's signature where a request carries each of its arguments."""

import codecs
import inspect
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, get_type_hints

import msgspec
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, create_model
from starlette.exceptions import HTTPException
from starlette.requests import Request

from torc.compat.default_api import DefaultApi
from torc.http.api.paths import PATHS

_BODY_ENDINGS = ("_model", "_request", "_resources", "body")
_ALIASES = {"var_async": "async"}
_Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63, json_schema_extra={"format": "int64"})]
_MOST_PROBLEMS = 5


class Operation:
    """One verb on one path, and the method of `DefaultApi` that answers it."""

    def __init__(self, verb: str, path: str, name: str) -> None:
        self.verb, self.path, self.name = verb, path, name
        self.kind = path.split("/")[1]
        """What the `id` in its path is the id of."""
        self.method = getattr(DefaultApi, name, None)
        """None for an operation that torc leaves out."""
        self._parameters = dict(inspect.signature(self.method).parameters) if self.method else {}
        self._parameters.pop("self", None)
        self.body_name = next((n for n in self._parameters if n.endswith(_BODY_ENDINGS)), None)

    @cached_property
    def types(self) -> dict[str, Any]:
        """The type of each parameter, and of the `return` value."""
        return get_type_hints(self.method)

    @cached_property
    def fields(self) -> type[BaseModel]:
        """A model of the arguments that come in the path and the query."""
        fields: dict[str, Any] = {}
        for name, parameter in self._parameters.items():
            if name != self.body_name:
                bounded: dict[Any, Any] = {int: _Int64, int | None: _Int64 | None}
                default = ... if parameter.default is parameter.empty else parameter.default
                kind = bounded.get(self.types[name], self.types[name])
                fields[name] = kind, Field(default, alias=_ALIASES.get(name))
        return create_model(self.name, **fields)

    @cached_property
    def body(self) -> TypeAdapter[Any]:
        """Checks the body, for an operation that has one."""
        return TypeAdapter(self.types[self.body_name or ""])

    @cached_property
    def answer(self) -> TypeAdapter[Any]:
        """Describes what the method returns."""
        return TypeAdapter(self.types["return"])

    @property
    def needs_body(self) -> bool:
        """Whether a request must have a body."""
        parameter = self._parameters.get(self.body_name or "")
        return parameter is not None and parameter.default is parameter.empty

    def arguments(self, request: Request, body: bytes) -> dict[str, Any]:
        """Check a request, and return the method's arguments."""
        query = request.query_params
        given: dict[str, Any] = {**query, **request.path_params}
        given |= {name: query.getlist(name) for name in self._lists if name in query}
        try:
            arguments = vars(self.fields.model_validate(given))
        except ValidationError as error:
            raise HTTPException(400, f"in the URL, {_described(error)}") from None
        if self.body_name and (body or self.needs_body):
            try:
                value = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8))
                arguments[self.body_name] = self.body.validate_python(value)
            except ValidationError as error:
                raise HTTPException(422, _described(error)) from None
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise HTTPException(400, f"the body is not valid JSON: {error}") from None
        return arguments

    def unknown_parameters(self, request: Request) -> list[str]:
        """List the names in a request's query that the method does not take."""
        known = self._parameters.keys() | _ALIASES.values()
        return [name for name in request.query_params if name not in known]

    @cached_property
    def _lists(self) -> list[str]:
        """The parameters that a query may repeat."""
        return [name for name, kind in self.types.items() if kind == list[str] | None]


def operations() -> Iterator[Operation]:
    """Yield every operation, with those that torc leaves out."""
    for request, name in PATHS.items():
        verb, path = request.split()
        yield Operation(verb, path, name)


def _described(error: ValidationError) -> str:
    problems = error.errors(include_input=False)[:_MOST_PROBLEMS]
    return "; ".join(f"{'.'.join(map(str, p['loc'])) or 'body'}: {p['msg']}" for p in problems)
