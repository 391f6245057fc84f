"""Defines the command `torc doctor`."""

import os

import typer

from torc.cli import context
from torc.cli.render.output import say, show_list
from torc.server.checkup import Finding, examine
from torc.services.doctor.schedulers import check_schedulers
from torc.services.doctor.trial_job import check_job

_COLORS = {"warning": "yellow", "error": "red"}


def command() -> None:
    """Check the broker, versions, persistence, shell and scheduler commands, and run a job.

    Each problem comes with its remedy. Exits 1 if there is an error.

    Example:
        torc doctor --url redis://broker:6379
    """
    findings = [*examine(context.settings, check_schedulers), check_job(os.environ)]
    if context.output_format() == "table":
        # Not a table, which would cut a remedy short on a narrow terminal.
        for check, status, detail in findings:
            say(f"{status:8} {check:12} {detail}", color=_COLORS.get(status))
    else:
        show_list((finding._asdict() for finding in findings), Finding._fields)
    if any(finding.status == "error" for finding in findings):
        raise typer.Exit(1)
