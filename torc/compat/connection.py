"""What every group of API methods builds on: the broker, errors and pages."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar
from urllib.parse import urlsplit

from torc import openapi_client as models
from torc.model.errors import Conflict, InvalidInput, NotFound, suggestion

if TYPE_CHECKING:
    from torc.client.client import Client
    from torc.openapi_client.base import Model
    from torc.settings import Settings
    from torc.store import Store

P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound="Model")

PAGE_SIZE = 100_000
IN_MEMORY: dict[str, Store] = {}
"""The brokers of `torc.testing`, by URL."""

_HTTP_OPTIONS = ("_request_timeout", "_request_auth", "_content_type", "_headers", "_host_index")
_STATUSES = {NotFound: 404, Conflict: 409, InvalidInput: 422}

log = logging.getLogger("torc")


class Connection:
    """Nothing is read or connected until it is needed."""

    def __init__(self, url: str | models.ApiClient | None = None) -> None:
        self._url = url if url is None or isinstance(url, str) else url.configuration.host
        self._warned_of: set[str] = set()
        if self._url and self._url.startswith(("http://", "https://")):
            if (host := urlsplit(self._url).hostname) not in ("localhost", "127.0.0.1", "::1"):
                log.warning("%s is not asked: torc uses the broker of its settings", host)
            self._url = None

    @cached_property
    def settings(self) -> Settings:
        from torc.settings import load_settings

        url = self._url or os.environ.get("TORC_API_URL")
        if url in IN_MEMORY:
            return load_settings(url="")
        # As a flag, the URL of the environment would displace its access file.
        return load_settings(url=None if url == os.environ.get("TORC_API_URL") else url)

    @cached_property
    def store(self) -> Store:
        from torc.server import open_store

        in_memory = IN_MEMORY.get(self._url or os.environ.get("TORC_API_URL", ""))
        return in_memory or open_store(self.settings)

    @cached_property
    def client(self) -> Client:
        """torc's own API, on the same broker."""
        from torc.client.client import Client

        return Client(store=self.store, settings=self.settings)

    def _fields(self, model: Model, *left_out: str) -> dict[str, Any]:
        """The fields that have a value. The first use of an unknown one gets a warning."""
        for name in model.__pydantic_extra__ or ():
            if name not in self._warned_of:
                self._warned_of.add(name)
                kind = type(model)
                hint = suggestion(name, kind.model_fields)
                log.warning("%s has no field %r, which is ignored%s", kind.__name__, name, hint)
        fields = vars(model).items()
        return {key: value for key, value in fields if value is not None and key not in left_out}


def endpoint(method: Callable[P, T]) -> Callable[P, T]:
    """Raise refusals as ApiException. An unreachable broker stays a BrokerError."""

    @wraps(method)
    def called(*args: P.args, **kwargs: P.kwargs) -> T:
        for option in _HTTP_OPTIONS:
            kwargs.pop(option, None)
        try:
            return method(*args, **kwargs)
        except (NotFound, Conflict, InvalidInput) as error:
            from torc.openapi_client.exceptions import refusal

            status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
            raise refusal(status, str(error)) from None

    return called


def model_of(kind: type[M], record: Mapping[str, Any]) -> M:
    """One of torc's JSON records, without the keys that the model lacks."""
    return kind.model_validate({key: record[key] for key in record.keys() & kind.model_fields})


def page(
    kind: type[M],
    records: Iterable[Mapping[str, Any]],
    paging: tuple[int | None, int | None, str | None, bool | None],
    **wanted: Any,
) -> models.Page[M]:
    """`paging` is offset, limit, sort_by and reverse_sort. A filter that is None keeps all."""
    offset, limit, sort_by, reverse = paging
    filters = [(key, value) for key, value in wanted.items() if value is not None]
    kept = [each for each in records if all(each.get(key) == value for key, value in filters)]
    if sort_by:
        if sort_by not in kind.model_fields:
            raise InvalidInput(
                f"cannot sort by {sort_by!r}{suggestion(sort_by, kind.model_fields)}"
            )
        kept.sort(key=lambda each: (each.get(sort_by) is not None, each.get(sort_by)))
    chosen = window(kept[::-1] if reverse else kept, offset, limit)
    return page_of([model_of(kind, record) for record in chosen], offset, len(kept))


def window(items: Sequence[T], offset: int | None, limit: int | None) -> Sequence[T]:
    if (offset or 0) < 0 or (limit or 0) < 0:
        raise InvalidInput("offset and limit cannot be negative")
    return items[offset or 0 :][: PAGE_SIZE if limit is None else limit]


def page_of(items: list[M], offset: int | None, total: int) -> models.Page[M]:
    return models.Page(
        items=items,
        count=len(items),
        offset=offset or 0,
        max_limit=PAGE_SIZE,
        total_count=total,
        has_more=(offset or 0) + len(items) < total,
    )
