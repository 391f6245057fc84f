"""Holds what `torc serve` and `torc dashboard` share."""

import os
import re
from typing import Annotated

import typer

from torc.model.errors import InvalidInput

Host = Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free one.")]


def read_token(variable: str) -> str | None:
    """Return the token in an environment variable, if it is set."""
    token = os.environ.get(variable, "").strip()
    if token and not re.fullmatch("[!-~]{8,}", token):
        raise InvalidInput(f"{variable} must be at least 8 ASCII characters, without spaces")
    return token or None
