"""Defines the command `torc top`."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer
from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

from torc.cli import context
from torc.cli.render.output import show_json
from torc.cli.render.top_screen import render
from torc.model.errors import BrokerUnavailable, NotFound
from torc.services.broker import without_retries
from torc.services.fleet.snapshot import read_snapshot
from torc.util.text import printable

_WIDTH_IN_A_PIPE = 1000
_REST_PER_READ = 5
"""However large the fleet, the broker is left alone for most of the time."""


def command(
    once: Annotated[bool, typer.Option("--once", help="Print one screen and exit.")] = False,
    interval: Annotated[
        float,
        typer.Option("-n", "--interval", min=0.1, max=3600, metavar="SECONDS", help="To refresh."),
    ] = 1,
) -> None:
    """Watch workflows, ready jobs by label, runners and failures. Press q to leave.

    Without a terminal it prints one screen.

    Examples:
        torc top
        torc top --once
    """
    store, console = context.store(), Console()
    snapshot = read_snapshot(store)
    if context.output_format() == "json":
        show_json(snapshot)
    elif context.output_format() == "csv":
        raise typer.BadParameter("`top` has several tables, and so no CSV; use -f json")
    elif not (console.is_terminal or "COLUMNS" in os.environ):
        console.width = _WIDTH_IN_A_PIPE
        for line in console.render_lines(render(snapshot, console.width, None)):
            print("".join(part.text for part in line).rstrip())
    elif once or not console.is_interactive:
        console.print(render(snapshot, console.width, None))
    else:
        with suppress(KeyboardInterrupt):
            _watch(console, interval)


def _watch(console: Console, interval: float) -> None:
    store = context.store()
    with Live(console=console, screen=True, auto_refresh=False) as live, _keyboard() as quits:
        while True:
            began = time.monotonic()
            screen: RenderableType
            try:
                with without_retries(store):
                    screen = render(read_snapshot(store), console.width, console.height)
            except NotFound:  # A workflow was deleted while it was read.
                continue
            except BrokerUnavailable as error:
                screen = Text(f"{printable(str(error))}\nTrying again; q leaves.", style="red")
            live.update(screen, refresh=True)
            if quits(max(interval, _REST_PER_READ * (time.monotonic() - began))):
                return


@contextmanager
def _keyboard() -> Iterator[Callable[[float], bool]]:
    """Yield a function that waits some seconds, and says whether q was pressed meanwhile."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield _only_wait
        return
    import select
    import termios
    import tty

    def quits(seconds: float) -> bool:
        is_pressed = select.select([sys.stdin], [], [], seconds)[0]
        return bool(is_pressed) and os.read(sys.stdin.fileno(), 1) in (b"q", b"Q", b"")

    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield quits
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _only_wait(seconds: float) -> bool:
    time.sleep(seconds)
    return False
