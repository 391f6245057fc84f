"""Defines the command `torc completions`."""

from typing import Annotated, Literal

import typer
from typer.completion import get_completion_script  # type: ignore[attr-defined]


def command(
    shell: Annotated[
        Literal["bash", "zsh", "fish", "powershell"], typer.Argument(help="The shell to serve.")
    ],
) -> None:
    """Print a script that makes the Tab key complete torc's commands.

    Example:
        echo 'eval "$(torc completions bash)"' >> ~/.bashrc
    """
    print(get_completion_script(prog_name="torc", complete_var="_TORC_COMPLETE", shell=shell))
