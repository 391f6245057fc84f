"""Defines the command `torc-supervisor`."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Annotated

import typer

from torc.model.errors import TorcError
from torc.server import open_store
from torc.services.broker import broker_time, raw_access
from torc.settings import load_settings
from torc.util.text import printable

log = logging.getLogger("torc.supervisor")


def command(
    url: Annotated[
        str | None, typer.Option(help="The broker. Default: the embedded server.")
    ] = None,
    access_file: Annotated[
        str | None, typer.Option(help="The broker's address, password and certificate.")
    ] = None,
    namespace: Annotated[str | None, typer.Option(help="The part of the broker to serve.")] = None,
    config: Annotated[str | None, typer.Option(help="One more settings file.")] = None,
) -> None:
    """Reap lost runners, auto-schedule, delete old workflows and call webhooks, until stopped.

    Example: torc-supervisor --config /etc/torc/supervisor.yaml
    """
    try:
        from torc_workers.worker import supervise

        settings = load_settings(
            config=config, url=url, access_file=access_file, namespace=namespace
        )
        _log_to_stderr(settings.log_level)
        store = open_store(settings)
        broker_time(store)  # A broker that cannot be reached is an error now, not an outage.
        log.info("Supervising namespace %s of %s", settings.namespace, raw_access(store).address)
        asyncio.run(_until_signalled(supervise(store, settings.supervisor)))
    except TorcError as error:
        raise SystemExit(f"Error: {printable(str(error), multiline=True)}") from None
    except ModuleNotFoundError as error:
        raise SystemExit(f"Error: {error}; install torc with its `workers` extra") from None


def main() -> None:
    """Run the `torc-supervisor` command."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(command)
    app()


async def _until_signalled(supervising: Coroutine[None, None, None]) -> None:
    work = asyncio.create_task(supervising)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    with suppress(asyncio.CancelledError):
        await work


class _PrintableFormatter(logging.Formatter):
    """Formats log messages so that users' text cannot control the terminal."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def _log_to_stderr(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("torc").setLevel({"trace": "DEBUG"}.get(level, level.upper()))
