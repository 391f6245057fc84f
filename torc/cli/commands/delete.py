"""Defines the command `torc delete`."""

from typing import TYPE_CHECKING, Annotated

import typer

from torc.cli import context
from torc.cli.options import DryRun, confirm
from torc.cli.render.output import show_record, warn
from torc.model.errors import BrokerError, TorcError
from torc.model.records import Workflow
from torc.model.resources import MIB
from torc.services.workflows.retention import ended_before, is_as_it_ended
from torc.util.text import counted, printable

if TYPE_CHECKING:
    from torc.services.logs.removal import Logs

_MOST_NAMED = 10


def command(
    workflow_ids: Annotated[
        list[int] | None, typer.Argument(metavar="[WF]...", help="Workflows' ids.")
    ] = None,
    older_than: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="Your workflows that ended longer ago than this, such as 30d, unless archived.",
        ),
    ] = None,
    all_users: Annotated[
        bool, typer.Option("--all-users", help="With --older-than, other users' workflows too.")
    ] = False,
    logs: Annotated[
        bool, typer.Option("--logs", help="Also remove the log files that torc wrote for them.")
    ] = False,
    dry_run: DryRun = False,
    no_prompts: Annotated[
        bool, typer.Option("--no-prompts", "--force", help="Do not ask for confirmation.")
    ] = False,
) -> None:
    """Stop workflows and remove them, with their results. Log files stay unless --logs is given.

    Examples:
        torc delete 1 2 --no-prompts
        torc delete --older-than 30d --logs --dry-run
    """
    workflows = _choose(workflow_ids, older_than, all_users)
    if workflows and not dry_run:
        question = f"Delete {_name(workflows)}{', with the logs' * logs}?"
        confirm(question, no_prompts, irreversible=True)
    lines, has_failed = {}, False
    for workflow in workflows:
        try:
            # It may have been rerun while the question waited for its answer.
            if older_than is None or is_as_it_ended(context.store(), workflow):
                lines[workflow.id] = _delete(workflow, logs, dry_run)
        except TorcError as error:
            if older_than is None or isinstance(error, BrokerError):
                raise
            warn(f"workflow {workflow.id} was not deleted: {error}")
            has_failed = True
    record = {"status": "failed" if has_failed else "success", "deleted": list(lines)}
    text = "\n".join(lines.values()) or "No workflow to delete"
    show_record(record | ({"dry_run": True} if dry_run else {}), text)
    if has_failed:
        raise typer.Exit(1)


def _delete(workflow: Workflow, with_logs: bool, dry_run: bool) -> str:
    """Delete one workflow, and return the line that says so."""
    line = f"Deleted workflow {workflow.id}"
    if dry_run:
        line = printable(f"Would delete workflow {workflow.id} ({workflow.settings.name})")
    if with_logs:  # First, since only the workflow says where they are.
        found = _logs(workflow.id, dry_run)
        line += f" and {counted(len(found.paths), 'log file')} ({found.size / MIB:,.1f} MiB)"
    if not dry_run:
        context.client().delete(workflow.id)
    return line


def _choose(ids: list[int] | None, older_than: str | None, all_users: bool) -> list[Workflow]:
    if bool(ids) == (older_than is not None):
        raise typer.BadParameter("give either workflows' ids or --older-than")
    if ids:
        if all_users:
            raise typer.BadParameter("--all-users goes with --older-than")
        return list(map(context.client().workflow, dict.fromkeys(ids)))
    from torc.cli.running import seconds_of

    seconds = seconds_of("--older-than", older_than, least=0, bare=False) or 0
    if all_users:
        context.set_flag("force", True)
    return ended_before(context.store(), seconds, user=None if all_users else context.caller().user)


def _name(workflows: list[Workflow]) -> str:
    named = ", ".join(
        f"workflow {each.id} ({each.settings.name}, {counted(each.total_jobs, 'job')})"
        for each in workflows[:_MOST_NAMED]
    )
    return named + f" and {len(workflows) - _MOST_NAMED:,} more" * (len(workflows) > _MOST_NAMED)


def _logs(workflow_id: int, dry_run: bool) -> "Logs":
    """Remove a workflow's logs, or in a dry run only find them."""
    from torc.services.logs.removal import find_logs, remove_logs

    if not dry_run and (check_owner := context.client().before_change):
        check_owner(workflow_id)
    found = (find_logs if dry_run else remove_logs)(context.store(), workflow_id)
    for place in found.elsewhere:
        warn(f"the logs of workflow {workflow_id} in {place} stay, as this machine cannot see them")
    return found
