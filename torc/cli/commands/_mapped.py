"""Holds what `torc run-function` and `torc run-postprocess` share."""

import traceback
from collections.abc import Callable
from typing import Annotated

import typer

from torc.cli import context
from torc.client.client import Client
from torc.model.errors import TorcError
from torc.model.records import Job

OwnJobId = Annotated[
    int, typer.Argument(metavar="JOB", envvar="TORC_JOB_ID", help="The job that this runs in.")
]


def run_step(step: Callable[[Client, Job], None], job_id: int) -> None:
    """Run a step of a mapped function, and print the traceback if the user's code raises."""
    client = context.client()
    try:
        step(client, client.job(job_id))
    except TorcError:
        raise
    except Exception:
        traceback.print_exc()
        raise typer.Exit(1) from None
