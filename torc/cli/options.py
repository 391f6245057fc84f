"""Defines the arguments and options that many commands share."""

import sys
from typing import Annotated, Any

import msgspec
import typer

from torc.cli import context
from torc.cli.render.output import note
from torc.model.errors import InvalidInput, NotFound
from torc.model.sizes import MAX_VALUE_BYTES, too_large
from torc.services.checks import is_id
from torc.util.text import printable

WorkflowId = Annotated[int, typer.Argument(metavar="WF", help="The workflow's id.")]
OptionalWorkflowId = Annotated[
    int | None,
    typer.Argument(metavar="[WF]", help="The workflow's id. On a terminal it may be left out."),
]
WorkflowIds = Annotated[list[int], typer.Argument(metavar="WF...", help="Workflows' ids.")]
TaskNames = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[TASK]...", help="Of a task file, the tasks to run.", show_default=False
    ),
]
RowId = Annotated[int, typer.Argument(metavar="ID", help="Its id.")]
RowIds = Annotated[list[int], typer.Argument(metavar="ID...", help="Their ids.")]
StatusFilter = Annotated[
    list[str] | None,
    typer.Option("-s", "--status", metavar="STATUS", help="Only these. Repeat, or use commas."),
]

Limit = Annotated[int | None, typer.Option("-l", "--limit", min=0, help="Show at most this many.")]
Offset = Annotated[int, typer.Option("--offset", min=0, help="Skip this many.")]
SortBy = Annotated[
    str | None, typer.Option("--sort-by", metavar="KEY", help="Sort by this JSON key.")
]
ReverseSort = Annotated[bool, typer.Option("--reverse-sort", help="Reverse the order.")]

NoPrompts = Annotated[bool, typer.Option("--no-prompts", help="Do not ask for confirmation.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen; change nothing.")]
MaxFailures = Annotated[
    str | None,
    typer.Option(
        metavar="N|N%", help="Start no more jobs once so many have failed. Reruns keep the limit."
    ),
]


def pick_workflow(workflow_id: int | None) -> int:
    """Return the id given; else, on a terminal, the user's only workflow or the one chosen."""
    if workflow_id is not None:
        return workflow_id
    if not sys.stdin.isatty():
        raise InvalidInput("give a workflow's id; `torc workflows list` shows them")
    from torc.client.environment import current_user

    workflows = context.client().workflows(user=current_user(), archived=False)
    own = {workflow.id: workflow.settings.name for workflow in workflows}
    if not own:
        raise NotFound("you have no workflows; `torc create SPEC` makes one")
    if len(own) == 1:
        return next(iter(own))
    for number, name in list(own.items())[-20:]:
        note(f"{number:>6}  {printable(name)}")
    chosen: int = typer.prompt("Workflow", default=max(own), type=int, err=True)
    return chosen


def id_list(flags: list[str] | None) -> list[int]:
    """Parse the ids of repeated options, with commas or spaces between them."""
    words = " ".join(flags or ()).replace(",", " ").split()
    for word in words:
        if not is_id(word):
            raise typer.BadParameter(f"{word!r} is not an id")
    return list(map(int, words))


def json_value(text: str, flag: str) -> Any:
    """Parse the JSON that a flag gives. `-` stands for what is on stdin."""
    try:
        if text == "-":
            # Indented JSON may be several times as long as what is stored of it.
            written = sys.stdin.buffer.read(4 * MAX_VALUE_BYTES + 1)
            if len(written) > 4 * MAX_VALUE_BYTES:
                raise too_large(flag)
            text = written.decode("utf-8-sig")
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"{flag} is not JSON (text needs double quotes): {error}") from None


def confirm(question: str, no_prompts: bool, *, irreversible: bool = False) -> None:
    """Stop the command unless the user agrees.

    Without a terminal, only what is `irreversible` needs an answer, on stdin.
    """
    if no_prompts:
        return
    if sys.stdin.isatty():
        typer.confirm(printable(question, multiline=True), abort=True, err=True)
    elif irreversible and sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InvalidInput(f"{question} There is no terminal to ask on; pass --no-prompts.")
