"""Runs a command line, and turns any error into one message and an exit code."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

import typer
from typer.completion import get_completion_inspect_parameters, shell_complete

from torc.cli import context
from torc.cli.dispatch import tree
from torc.cli.dispatch.left_out import FLAGS
from torc.cli.render.output import note
from torc.model.errors import TorcError
from torc.util.text import printable

FAILED, BAD_USAGE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main(args: Sequence[str] | None = None) -> int:
    """Run one `torc` command, and return its exit status."""
    # Imports and long lists make many objects and no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # Spares the interpreter's last collection.
    _prepare_streams()
    try:
        with context.invocation():
            _dispatch(list(sys.argv[1:] if args is None else args))
        sys.stdout.flush()
    except typer.Exit as stop:
        return stop.exit_code
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except typer.Abort as stop:
        if stop.__context__:
            note("")  # Ctrl-C and Ctrl-D leave the prompt's line open.
        return _fail("stopped; nothing was changed")
    except BrokenPipeError:
        # Otherwise Python would complain about its own last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:
        return _fail(_os_message(error))
    except UnicodeError as error:
        return _fail(f"text that is not UTF-8: {error}")
    except (TorcError, typer.TyperException) as error:
        if isinstance(error, typer.TyperException) and error.exit_code == BAD_USAGE:
            return _fail(_usage_message(error), BAD_USAGE)
        logging.getLogger("torc").debug("raised here", exc_info=True)
        return _fail(str(error))
    return 0


def _dispatch(args: list[str]) -> None:
    root = tree.root()
    context.set_flag("arguments", args.copy())
    if instruction := os.environ.get("_TORC_COMPLETE"):
        get_completion_inspect_parameters()  # This registers the shells that typer can serve.
        raise typer.Exit(shell_complete(root, {}, "torc", "_TORC_COMPLETE", instruction))
    with root.make_context("torc", args) as ctx:
        root.invoke(ctx)


def _usage_message(error: typer.TyperException) -> str:
    if (flag := getattr(error, "option_name", "")) in FLAGS and str(error).startswith("No such"):
        return f"No such option {flag}: {FLAGS[flag]}"
    command = ctx.command_path if (ctx := getattr(error, "ctx", None)) else "torc"
    message = error.format_message().removeprefix("Invalid value: ")
    return f"{message}\nTry '{command} --help'."


def _os_message(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    try:
        os.getcwd()
    except FileNotFoundError:
        return "the working directory no longer exists"
    return error.strerror or str(error)


def _fail(message: str, code: int = FAILED) -> int:
    note(f"Error: {message}", color="red")
    return code


class _LogLine(logging.Formatter):
    """Formats a log record for a terminal, and names its level from warnings up."""

    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.title()}: " if record.levelno >= logging.WARNING else ""
        return printable(level + super().format(record), multiline=True)


class _Stderr(logging.Handler):
    """Looks stderr up for each line, since a live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr)
        except OSError:
            self.handleError(record)


def _prepare_streams() -> None:
    # One that was closed, as by `<&-`, is None, and the next file opened would take its number.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    handler = _Stderr()
    handler.setFormatter(_LogLine())
    logger = logging.getLogger("torc")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
