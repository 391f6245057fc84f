"""The people who may call `torc serve`, each with a token and a role.

A viewer only reads. A member also creates workflows and changes their own. An admin may change
any workflow, limit or runner.

Example:
    torc users add alice
"""

from collections.abc import Iterable
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.listing import listing
from torc.cli.render.output import Record, note, show_record
from torc.cli.render.tables import Column, local_time
from torc.services.access.users import Role, User, add_user, list_users, remove_user, user_history
from torc.services.views import timestamp

app = typer.Typer()

Name = Annotated[
    str,
    typer.Argument(metavar="NAME", help="The name under which the user's workflows are listed."),
]


@app.command()
def add(
    name: Name, role: Annotated[Role, typer.Option(help="What the user may do.")] = "member"
) -> None:
    """Add a user, and print the token. Only its hash is stored, so it is never shown again.

    A member or an admin can create jobs, and so run any command as the runners' user.

    Examples:
        torc users add alice
        torc users add wall-screen --role viewer -f json
    """
    user, token = add_user(context.store(), name, role)
    note(
        f"Added {name} as {'an' if role == 'admin' else 'a'} {role}. The token is shown only once:"
    )
    show_record({**_record(user), "token": token}, token)


@app.command("list")
@listing(["name", "role", "created_at"], empty="There are no users.")
def list_() -> Iterable[Record]:
    """List the users and their roles.

    Example:
        torc users list
    """
    return map(_record, list_users(context.store()))


@app.command()
def remove(name: Name) -> None:
    """Remove a user, whose token stops working at once. The user's workflows stay.

    Example:
        torc users remove alice
    """
    remove_user(context.store(), name)
    show_record({"status": "success", "deleted": name}, f"Removed user {name}")


@app.command()
@listing(
    (Column("timestamp", "Time", local_time), "type", "name", "role", "by"), empty="None found."
)
def history() -> Iterable[Record]:
    """List who added or removed which user, oldest first.

    Example:
        torc users history
    """
    for event in user_history(context.store()):
        record = {"timestamp": timestamp(event.time), "type": event.kind, "by": event.user}
        yield record | {"name": event.data["name"], "role": event.data.get("role")}


def _record(user: User) -> Record:
    return {"name": user.name, "role": user.role, "created_at": timestamp(user.created_at)}
