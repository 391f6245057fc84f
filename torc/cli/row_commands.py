"""Makes the commands for a table of a workflow, such as its files, from a description."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NamedTuple

import msgspec
import typer

from torc.cli import context
from torc.cli.job_arguments import pick_jobs
from torc.cli.options import OptionalWorkflowId, RowIds, pick_workflow
from torc.cli.render.listing import Columns, listing, with_parameters
from torc.cli.render.output import Record, show_record
from torc.model.errors import InvalidInput
from torc.model.records import Row
from torc.services.views import row_record
from torc.services.workflows.tables import Rows
from torc.util.text import counted

Fields = Callable[..., dict[str, Any]]
"""Its parameters are options, and it returns the fields that they set."""
Narrowing = Callable[..., Iterable[Row[Any]]]
"""Takes a workflow's rows, and then options, and returns those to list."""
IdOrName = Annotated[str, typer.Argument(metavar="ID", help="Its id or, inside a job, its name.")]


class Kind(NamedTuple):
    """Describes one table, for `row_commands`."""

    group: str
    """The command's name."""
    attribute: str
    """Of the client."""
    noun: str
    value_type: type[msgspec.Struct]
    columns: Columns
    narrowing: Narrowing | None = None
    fields: Fields | None = None
    """Without them, the table is only read."""
    example: str = ""
    """Options for the examples of `create` and `update`."""

    def rows(self) -> Rows[Any]:
        """Return the client's table."""
        rows: Rows[Any] = getattr(context.client(), self.attribute)
        return rows

    def id_of(self, word: str) -> int:
        """Return the id that a word spells, or that of the row so named in the job's workflow."""
        if word.isascii() and word.isdigit():
            return int(word[:30])
        if (attempt := context.caller().attempt) is None:
            raise typer.BadParameter(f"{word!r} is not an id, and a name works only inside a job")
        rows = self.rows().all(context.client().job(attempt.job_id).workflow_id)
        found = [row.id for row in rows if row.value.name == word]
        if len(found) != 1:
            raise InvalidInput(f"the workflow has {counted(len(found), self.noun)} named {word!r}")
        return found[0]

    def documented(self, command: Callable[..., Any], summary: str, example: str) -> None:
        """Give a command its help text."""
        command.__doc__ = f"{summary}\n\nExample:\n    torc {self.group} {example}"


def row_commands(kind: Kind, create: Callable[..., None] | None = None) -> typer.Typer:
    """Make `list` and `get`; with `fields` also `update`, `delete` and a default `create`."""
    app = typer.Typer()
    app.command("list")(_list(kind))
    app.command("get")(_get(kind))
    if kind.fields:
        app.command("create")(create or _create(kind, kind.fields))
        app.command("update")(_update(kind, kind.fields))
        app.command("delete")(_delete(kind))
    return app


def show_row(kind: Kind, row: Row[Any], verb: str) -> None:
    """Print a row's record or, for people, what was done to it."""
    show_record(row_record(row), f"{verb} {kind.noun} {row.id}")


def used_by(rows: Iterable[Row[Any]], job: str | None, links: str) -> Iterable[Row[Any]]:
    """Keep those of a workflow's rows that are among the `links` of a job, name or glob.

    `links` is a field such as `input_files`. Without a job, all rows are kept.
    """
    if job is None or not (rows := list(rows)):
        return rows
    jobs = pick_jobs([job], rows[0].workflow_id)
    positions = {position for each in jobs for position in getattr(each.details, links)}
    return [row for row in rows if row.position in positions]


def _adding_options(command: Callable[..., Any], source: Callable[..., Any], skip: int = 0) -> Any:
    """In place of its `**options`, a command gets the parameters of `source`."""
    *own, _ = inspect.signature(command).parameters.values()
    added = list(inspect.signature(source).parameters.values())[skip:]
    return with_parameters(command, [*own, *added])


def given(**fields: Any) -> dict[str, Any]:
    """Keep the fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def _list(kind: Kind) -> Callable[..., None]:
    narrowing = kind.narrowing or (lambda rows: rows)

    def fetch(workflow_id: OptionalWorkflowId = None, **options: Any) -> Iterable[Record]:
        return map(row_record, narrowing(kind.rows().all(pick_workflow(workflow_id)), **options))

    kind.documented(fetch, f"List a workflow's {kind.noun}s.", "list 1")
    listed = listing(kind.columns, empty=f"No {kind.noun}s found.")
    return listed(_adding_options(fetch, narrowing, skip=1))


def _get(kind: Kind) -> Callable[..., None]:
    def command(row: IdOrName) -> None:
        show_record(row_record(kind.rows().get(kind.id_of(row))))

    kind.documented(command, f"Show one {kind.noun}.", "get 3")
    return command


def _create(kind: Kind, fields: Fields) -> Any:
    def command(workflow_id: OptionalWorkflowId = None, **options: Any) -> None:
        values = fields(**options)
        for field in msgspec.structs.fields(kind.value_type):
            if (field.required or field.name == "name") and field.name not in values:
                raise typer.BadParameter(f"a {kind.noun} needs --{field.name}")
        row = kind.rows().add(pick_workflow(workflow_id), kind.value_type(**values))
        show_row(kind, row, "Created")

    kind.documented(command, f"Add a {kind.noun} to a workflow.", f"create 1 {kind.example}")
    return _adding_options(command, fields)


def _update(kind: Kind, fields: Fields) -> Any:
    def command(row: IdOrName, **options: Any) -> None:
        if not (changes := fields(**options)):
            raise typer.BadParameter("give something to change")
        show_row(kind, kind.rows().update(kind.id_of(row), **changes), "Updated")

    kind.documented(command, f"Change a {kind.noun}.", f"update 3 {kind.example}")
    return _adding_options(command, fields)


def _delete(kind: Kind) -> Callable[..., None]:
    def command(row_ids: RowIds) -> None:
        rows = kind.rows().delete(row_ids)
        text = "\n".join(f"Deleted {kind.noun} {row.id}" for row in rows)
        show_record({"status": "success", "deleted": [row.id for row in rows]}, text)

    kind.documented(command, f"Delete {kind.noun}s.", "delete 3")
    return command
