"""Defines the arguments and options that the commands for clusters share."""

from pathlib import Path
from typing import Annotated

import typer

Target = Annotated[
    str, typer.Argument(metavar="SPEC|ID", help="A spec file, `-` for stdin, or a workflow's id.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--runner",
        metavar="SCHEDULER",
        help="Such as slurm or lsf. Default: runner.type if it names a scheduler, else slurm.",
    ),
]
OutputDir = Annotated[
    Path | None, typer.Option("-o", "--output-dir", help="For logs. Default: torc_output.")
]
MaxParallelJobs = Annotated[
    int | None, typer.Option("-m", "--max-parallel-jobs", min=1, help="For each runner.")
]
SkipChecks = Annotated[
    bool, typer.Option("--skip-checks", help="Do not check jobs against their schedulers.")
]
Account = Annotated[str | None, typer.Option(metavar="NAME", help="The account to charge.")]
Profile = Annotated[str | None, typer.Option(metavar="NAME", help="The HPC profile to plan by.")]
Partition = Annotated[
    str | None, typer.Option(metavar="NAME", help="For the allocations that torc plans.")
]
Walltime = Annotated[
    str | None, typer.Option(metavar="TIME", help="For the allocations that torc plans: 04:00:00.")
]
MemoryMultiplier = Annotated[
    float,
    typer.Option(min=1.01, max=100, help="For jobs that ran out of memory."),
]
RuntimeMultiplier = Annotated[
    float, typer.Option(min=1.01, max=100, help="For jobs that ran out of time.")
]
RetryUnknown = Annotated[
    bool, typer.Option("--retry-unknown", help="Also rerun jobs that failed for other reasons.")
]
RecoveryHook = Annotated[
    str | None,
    typer.Option(metavar="COMMAND", help="Run with the workflow's id before those are rerun."),
]

# The original Torc polls and waits where torc reacts at once. Its scripts still pass these.
RunnerPoll = Annotated[float | None, typer.Option("-p", "--poll-interval", hidden=True)]
Unused = Annotated[float | None, typer.Option(hidden=True)]
