"""Pages, sorts and prints records, for every command that lists them."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Annotated, Any, TypedDict

import typer

from torc.cli import context
from torc.cli.options import Limit, Offset, ReverseSort, SortBy
from torc.cli.render.output import Record, show_list
from torc.cli.render.tables import Column, cell
from torc.model.errors import InvalidInput, suggestion
from torc.services.checks import window

Fetch = Callable[..., Iterable[Record]]
Columns = Sequence[str | Column]


class Page(TypedDict):
    """The part of a list that a command is to show."""

    offset: int
    limit: int | None
    reverse: bool


WHOLE = Page(offset=0, limit=None, reverse=False)

Exclude = Annotated[
    list[str] | None,
    typer.Option("-x", "--exclude", metavar="COLUMN", help="Leave a column out. Repeat."),
]


def _options(
    limit: Limit = None,
    offset: Offset = 0,
    sort_by: SortBy = None,
    reverse_sort: ReverseSort = False,
    exclude: Exclude = None,
) -> None:
    """Never called: its parameters are added to those of each listing."""


def listing(
    columns: Columns | Callable[[dict[str, Any]], Columns], *, empty: str
) -> Callable[[Fetch], Callable[..., None]]:
    """Make a command of a function that returns records, in the order of their ids.

    If it has a parameter `page`, it does its own paging. `columns` may depend on its arguments.
    """

    def decorate(fetch: Fetch) -> Callable[..., None]:
        own = dict(inspect.signature(fetch).parameters)
        pages_itself = own.pop("page", None) is not None

        @wraps(fetch)
        def command(**given: Any) -> None:
            page = Page(offset=given["offset"], limit=given["limit"], reverse=given["reverse_sort"])
            key = None if given["sort_by"] == "id" else given["sort_by"]
            arguments = {name: given[name] for name in own if name not in _SHARED}
            shown = columns(arguments) if callable(columns) else columns
            if pages_itself and key is None:
                records = fetch(**arguments, page=page)
            else:
                records = fetch(**arguments, page=WHOLE) if pages_itself else fetch(**arguments)
                records = _paged(records, key, page, shown)
            show_list(records, without(shown, given["exclude"] or []), empty=empty)

        return with_parameters(command, (_SHARED | own).values())

    return decorate


_SHARED = dict(inspect.signature(_options).parameters)


def with_parameters(
    command: Callable[..., None], parameters: Iterable[inspect.Parameter]
) -> Callable[..., None]:
    """Show typer these parameters, with the paging options last, in place of a function's own."""
    ordered = sorted(parameters, key=lambda parameter: parameter.name in _SHARED)
    by_keyword = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in ordered]
    command.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in by_keyword}
    return command


def marking_flaky(records: Iterable[Record]) -> Iterable[Record]:
    """In a table, say in the status of jobs or results that they passed only on a retry."""
    if context.output_format() != "table":
        return records
    return ({**r, "status": "completed (flaky)"} if r.get("flaky") else r for r in records)


def _key_of(column: str | Column) -> str:
    return column if isinstance(column, str) else column.key


def _paged(
    records: Iterable[Record], key: str | None, page: Page, columns: Columns
) -> Iterable[Record]:
    if key is not None:
        records = list(records)
        known = set(map(_key_of, columns)).union(*records)
        if records and key not in known:
            hint = suggestion(key, known) or f"; use {', '.join(sorted(known))}"
            raise InvalidInput(f"cannot sort by {key!r}{hint}")
        records.sort(key=lambda record: _rank(record.get(key)), reverse=page["reverse"])
    elif page["reverse"]:
        records = reversed(list(records))
    return window(records, page["offset"], page["limit"])


def _rank(value: Any) -> tuple[int, Any]:
    """Absent values come first, then numbers, then text."""
    if value is None:
        return 0, 0
    return (1, value) if isinstance(value, int | float) else (2, cell(value))


def without(columns: Columns, excluded: list[str]) -> Columns:
    """Leave out columns, each named by its heading or by its key."""
    kept = [Column(column) if isinstance(column, str) else column for column in columns]
    keys = [column.key for column in kept]
    by_name = {name.casefold(): each.key for each in kept for name in (each.key, each.heading)}
    for name in (part.strip().casefold() for text in excluded for part in text.split(",")):
        if name not in by_name:
            raise InvalidInput(f"there is no column {name!r}; there are {', '.join(keys)}")
        kept = [column for column in kept if column.key != by_name[name]]
    if not kept:
        raise InvalidInput("--exclude leaves no column")
    return kept
