"""Start, stop and inspect the embedded server.

Any command starts it when no other broker is named. Its data is in TORC_HOME.

Example:
    torc server start --listen 0.0.0.0:6380
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from torc.cli import context
from torc.cli.render.output import note, show_record
from torc.server import embedded_home, embedded_server
from torc.util.text import printable

if TYPE_CHECKING:
    from torc.server.embedded import EmbeddedServer

app = typer.Typer()


@app.command()
def start(
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST[:PORT]",
            help="Also take connections here, with TLS and a password. It is remembered.",
        ),
    ] = None,
    no_listen: Annotated[
        bool, typer.Option("--no-listen", help="Take no more connections from other hosts.")
    ] = False,
    take_over: Annotated[
        bool,
        typer.Option("--take-over", help="Vouch that the host that had this TORC_HOME is down."),
    ] = False,
) -> None:
    """Start the server, if it is not running.

    With --listen it writes an access file, which is all that another machine needs.

    Examples:
        torc server start
        torc server start --listen 0.0.0.0:6380
    """
    if listen is not None and no_listen:
        raise typer.BadParameter("give --listen or --no-listen, not both")
    server = _server()
    started = server.start(listen=listen, take_over=take_over)
    if no_listen:
        server.stop_listening()
    status = server.status()
    lines = [
        f"{'Started' if started else 'Already running:'} {status.version} (pid {status.pid}), "
        f"with its data in {status.home}"
    ]
    if status.listener:
        lines += [
            f"It listens at {status.listener}, with TLS and a password.",
            f"To connect from another machine, copy {status.access_file} there, and name it in "
            "--access-file or TORC_ACCESS_FILE. Whoever has it can run commands on every runner.",
        ]
    show_record(msgspec.structs.asdict(status), "\n".join(lines))


@app.command()
def stop() -> None:
    """Stop the server. Its data stays, and runners wait for it to come back.

    It names the cluster allocations that are running, since they keep their nodes meanwhile.

    Example:
        torc server stop
    """
    from torc.server.allocations import running_allocations

    server = _server()
    allocations = running_allocations(server.folder)
    stopped = server.stop()
    text = "Stopped the embedded server" if stopped else "The embedded server was not running"
    listed = (
        {"running_allocations": [each._asdict() for each in allocations]} if allocations else {}
    )
    show_record({"stopped": stopped} | listed, text)
    if allocations:
        note(
            "These allocations are still running. They keep their nodes and start no job until "
            "`torc server start`; `torc cancel WORKFLOW` ends them."
        )
    for namespace, workflow_id, scheduler, allocation in allocations:
        where = "" if namespace == context.settings().namespace else f" in namespace {namespace}"
        note(printable(f"  {scheduler} job {allocation}, of workflow {workflow_id}{where}"))


@app.command()
def status() -> None:
    """Say whether the server runs, and where. Exits 1 if it does not.

    Example:
        torc server status -f json
    """
    found = _server().status()
    record = msgspec.structs.asdict(found)
    if context.output_format() == "table":
        record = {key: value for key, value in record.items() if value is not None}
    show_record(record, None if found.running else f"No server is running in {found.home}")
    if not found.running:
        raise typer.Exit(1)


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="The snapshot to write.")]) -> None:
    """Save all of the broker's data in one file, while it goes on working.

    It works from any machine, with --access-file or --url too.

    Example:
        torc server backup torc.rdb
    """
    from torc.server.backup import back_up

    back_up(context.settings(), file)
    show_record({"file": file}, f"Saved a snapshot in {file}")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="The snapshot to read.")]) -> None:
    """Start the stopped server on a backup. The data that it had is set aside.

    Example:
        torc server stop && torc server restore torc.rdb
    """
    from torc.server import backup

    earlier = backup.restore(_server(), file)
    kept = f"; the data that it replaced is in {earlier}" if earlier else ""
    show_record({"file": file, "replaced_data": earlier}, f"Restored {file}{kept}")


def _server() -> "EmbeddedServer":
    settings = context.settings()
    if embedded_home(settings) is None:
        origin = settings.origin("url" if settings.url else "access_file")
        note(f"This is about the embedded server; other commands use the broker set by {origin}.")
    return embedded_server(settings)
