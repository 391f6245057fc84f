"""Provides what every group of API methods builds on: the broker, errors and pages."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial, wraps
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, Self, TypeVar
from urllib.parse import urlsplit

from torc.client.client import Client
from torc.compat import models
from torc.compat.models.exceptions import refusal
from torc.model.errors import Conflict, InvalidInput, NotFound, suggestion
from torc.model.records import Job
from torc.services.caller import Caller
from torc.services.workflows.list_cache import ListCache
from torc.settings import Settings
from torc.spec.job_spec import NewJob
from torc.util.windowed import Windowed, by_value, of_list

if TYPE_CHECKING:
    from torc.compat.models.base import Model
    from torc.services.jobs.claiming import ClaimedJobs
    from torc.store import Store

P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound="Model")
Record = Mapping[str, Any]

PAGE_SIZE = 100_000
IN_MEMORY: dict[str, Store] = {}
"""The brokers of `torc.testing`, by URL."""

_HTTP_OPTIONS = ("_request_timeout", "_request_auth", "_content_type", "_headers", "_host_index")
_MOST_WARNINGS = 100
_STATUSES = {NotFound: 404, Conflict: 409, InvalidInput: 422}

log = logging.getLogger("torc")


@dataclass
class Configuration:
    """Where the original's client keeps a server's URL."""

    host: str | None = None


@dataclass
class ApiClient:
    """What scripts that do without `make_api` pass to `DefaultApi`."""

    configuration: Configuration = field(default_factory=Configuration)


@dataclass
class Shared:
    """What outlives a request, where a server makes an API object for each."""

    holders: dict[int, ClaimedJobs] = field(default_factory=dict)
    """The claims that have not been reported, by job id."""
    lists: ListCache = field(default_factory=ListCache)


class Connection:
    """Holds the client that the API's methods use. It connects when it is first needed."""

    def __init__(
        self,
        url: str | ApiClient | None = None,
        *,
        caller: Caller | None = None,
        store: Store | None = None,
        settings: Settings | None = None,
    ) -> None:
        """A server passes the `caller` for whom it acts, and the store and settings that it has."""
        self._caller, self._store, self._settings = caller, store, settings
        self._url = url if url is None or isinstance(url, str) else url.configuration.host
        self._shared, self._is_served = Shared(), False
        self.warnings: list[str] = []
        if self._url and self._url.startswith(("http://", "https://")):
            if (host := urlsplit(self._url).hostname) not in ("localhost", "127.0.0.1", "::1"):
                self._warn(f"{host} is not contacted: torc uses the broker of its settings")
            self._url = None

    @classmethod
    def serving(cls, client: Client, shared: Shared) -> Self:
        """Make the API object for one HTTP request. Its `warnings` are kept, and not logged."""
        api = cls()
        api.client, api._shared, api._is_served = client, shared, True
        return api

    @cached_property
    def client(self) -> Client:
        """torc's own API, on the same broker and for the same caller."""
        # The original's scripts give a workflow any `user`, and then go on to change it.
        connect = partial(Client, settings=self._settings, caller=self._caller, force=True)
        if self._store and self._settings:
            return connect(store=self._store)
        inherited = os.environ.get("TORC_API_URL")
        store = self._store or IN_MEMORY.get(self._url or inherited or "")
        # As a flag, the URL of the environment would displace its access file.
        url = "" if store else None if self._url == inherited else self._url
        return connect(url, store=store)

    @property
    def store(self) -> Store:
        """The store, which the methods only hand to services."""
        return self.client.store

    def _fields(self, model: Model, *left_out: str) -> dict[str, Any]:
        """The fields that have a value. An unknown one gets a warning."""
        for name in model.__pydantic_extra__ or ():
            if name not in left_out:
                self._warn(f"{type(model).__name__} has no field {name!r}, which is ignored")
        fields = vars(model).items()
        return {key: value for key, value in fields if value is not None and key not in left_out}

    def _job_fields(self, model: Model, *left_out: str) -> dict[str, Any]:
        """Return a job's fields, with those that torc has and the original's model lacks."""
        if not model.__pydantic_extra__:
            return self._fields(model, *left_out)
        extra = model.__pydantic_extra__.items()
        known = {key: value for key, value in extra if key in NewJob.__struct_fields__}
        return self._fields(model, *left_out, *known) | known

    def _warn(self, message: str) -> None:
        if message not in self.warnings and len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(message)
            if not self._is_served:
                log.warning("%s", message)

    def _job_of(self, workflow_id: int, job_id: int) -> Job:
        job = self.client.job(job_id)
        if job.workflow_id != workflow_id:
            raise NotFound(f"there is no job {job_id} in workflow {workflow_id}")
        return job


def endpoint(method: Callable[P, T]) -> Callable[P, T]:
    """Raise refusals as ApiException. An unreachable broker stays a BrokerError."""

    @wraps(method)
    def called(*args: P.args, **kwargs: P.kwargs) -> T:
        for option in _HTTP_OPTIONS:
            kwargs.pop(option, None)
        try:
            return method(*args, **kwargs)
        except (NotFound, Conflict, InvalidInput) as error:
            status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
            raise refusal(status, str(error)) from None

    return called


def model_of(kind: type[M], record: Record) -> M:
    """One of torc's JSON records, without the keys that the model lacks."""
    return kind.model_validate({key: record[key] for key in record.keys() & kind.model_fields})


def parsed_json(value: Any, what: str) -> Any:
    """Parse a field that may hold JSON as text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}") from None


class Paging(NamedTuple):
    """The part of a list that a caller asks for."""

    offset: int | None = None
    limit: int | None = None
    sort_by: str | None = None
    reverse_sort: bool | None = None

    def sort_field(self, kind: type[Model], *in_order: str) -> str | None:
        """Return the field to sort by, or None if the list is `in_order` of it as it is."""
        if (key := self.sort_by) and key not in kind.model_fields:
            raise InvalidInput(f"cannot sort by {key!r}{suggestion(key, kind.model_fields)}")
        return None if not key or key in in_order else key

    def page(
        self, kind: type[M], items: Windowed[T], record: Callable[[T], Record]
    ) -> models.Page[M]:
        """Read the page's items out of all, and make a model of each one's record."""
        if min(self.offset or 0, self.limit or 0) < 0:
            raise InvalidInput("offset and limit cannot be negative")
        offset, most = self.offset or 0, PAGE_SIZE if self.limit is None else self.limit
        places = range(items.total)[offset:][: min(most, PAGE_SIZE)]
        first = items.total - places.stop if self.reverse_sort else places.start
        chosen = items.read(first, first + len(places)) if places else ()
        found = [model_of(kind, record(each)) for each in chosen]
        return models.Page(
            items=found[::-1] if self.reverse_sort else found,
            count=len(found),
            offset=offset,
            max_limit=PAGE_SIZE,
            total_count=items.total,
            has_more=offset + len(places) < items.total,
        )


def page(kind: type[M], records: Iterable[Record], paging: Paging, **wanted: Any) -> models.Page[M]:
    """Filter, sort and cut. A wanted value of None is any value."""
    filters = [(key, value) for key, value in wanted.items() if value is not None]
    kept = [each for each in records if all(each.get(key) == value for key, value in filters)]
    if key := paging.sort_field(kind):
        kept = by_value((each, each.get(key)) for each in kept)
    return paging.page(kind, of_list(kept), lambda record: record)
