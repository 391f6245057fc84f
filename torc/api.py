"""Offers the functions of the original Torc's `torc.api`."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from torc.compat import models
from torc.compat.default_api import DefaultApi as DefaultApi
from torc.compat.mapping import map_function_to_jobs as map_function_to_jobs
from torc.compat.models.exceptions import ApiException
from torc.exceptions import DatabaseOffline
from torc.model.errors import BrokerError
from torc.util.batches import batches

if TYPE_CHECKING:
    from pydantic import BaseModel

T = TypeVar("T")

log = logging.getLogger("torc")


def make_api(database_url: str | None = None) -> DefaultApi:
    """Return the API for a URL. Without one, or with an HTTP one, settings name the broker."""
    return DefaultApi(database_url)


def create_jobs(
    api: DefaultApi, jobs: Iterable[models.JobModel], max_transfer_size: int = 100_000
) -> list[models.JobModel]:
    """The created jobs, in the order given."""
    created = []
    for batch in batches(jobs, max(max_transfer_size, 1)):
        created += api.create_jobs(models.JobsModel(jobs=batch)).jobs
    return created


def iter_documents(
    func: Callable[..., Any], *args: Any, offset: int = 0, **kwargs: Any
) -> Iterator[Any]:
    """The items of a `list_` method, page after page."""
    while True:
        page = func(*args, offset=offset, **kwargs)
        yield from page.items
        if not (page.has_more and page.count):
            return
        offset += page.count


def send_api_command(
    func: Callable[..., T],
    *args: Any,
    raise_on_error: bool = True,
    timeout: float = 120,
    **kwargs: Any,
) -> T | None:
    """Call an API method. A refusal is ApiException, and any other failure DatabaseOffline."""
    try:
        return func(*args, _request_timeout=timeout, **kwargs)
    except Exception as error:
        if not raise_on_error:
            log.warning("an API call failed: %s", error)
            return None
        if isinstance(error, ApiException):
            raise
        raise DatabaseOffline(str(error)) from error


def wait_for_healthy_database(
    api: DefaultApi, timeout_minutes: float = 20, poll_seconds: float = 60
) -> None:
    """Return once the broker answers, or raise DatabaseOffline."""
    deadline = time.monotonic() + 60 * timeout_minutes
    while True:
        try:
            api.ping()
            return
        except BrokerError as error:
            left = deadline - time.monotonic()
            if left <= 0:
                raise DatabaseOffline(str(error)) from error
        time.sleep(min(poll_seconds, left))


def make_job_label(job: models.JobModel, include_status: bool = False) -> str:
    """How a log line names a job. It has nothing to do with the labels that route jobs."""
    return f"Job name={job.name} id={job.id}" + (f" status={job.status}" if include_status else "")


def list_model_fields(cls: type[BaseModel]) -> list[str]:
    """Return the names of a model's fields."""
    return list(cls.model_fields)
