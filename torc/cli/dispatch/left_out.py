"""Says what to use in place of the original Torc's commands and flags that torc leaves out."""

from typing import Any

import typer

_NAMESPACES = "use --namespace and a Redis ACL"
_ACCESS_FILE = "use --access-file, which holds the password and the certificate"
_NO_AI = "use `torc jobs logs JOB` to see why a job failed, and `torc rerun ID`"
_IN_SPEC = "declare it in the spec, and create the workflow again"
_PLAN = "use `torc submit --dry-run`"
_SLURM_OWN = "use `torc slurm usage`, `torc scheduled-compute-nodes list` and Slurm's `sacct`"
_AT_ONCE = "leave it out: the command returns when its work is done"
_WOKEN = "leave it out: runners are woken as soon as there is work"
_ON_DISK = "use --standalone, with --db on a local or in-memory disk"

COMMANDS = {
    "access-groups": _NAMESPACES,
    "admin": "use `torc server` and `torc doctor`",
    "init-jobs": "use `torc workflows init`",
    "logs": "use `torc jobs logs JOB`",
    "list": "use `torc workflows list` or `torc jobs list`",
    "plot-resources": "use `torc dashboard`, which plots each job's memory and CPU",
    "ro-crate": "use `torc workflows export --include-results` for a record of a run",
    "runners": "use `torc compute-nodes`",
    "self": "install the newer torc with pip, as you did this one",
    "tasks": "no command works in the background, so there is nothing to wait for",
    "tui": "use `torc top`",
    "events delete": "events are capped, and `torc delete` removes them with their workflow",
    "results delete": "every attempt keeps its result until `torc delete` removes the workflow",
    "workflows delete": "use `torc delete`",
    "workflows cancel": "use `torc cancel`",
    "workflows create": "use `torc create`",
    "workflows run": "use `torc run`",
    "workflows submit": "use `torc submit`",
    "workflows status": "use `torc status`",
    "workflows sync-status": "lost runners are found without help; see `torc compute-nodes evict`",
    "workflows reconcile": "runners deliver their saved results when the broker is back",
    "workflows update-action": _IN_SPEC,
    "workflows delete-action": _IN_SPEC,
    "workflows diagnose": "use `torc why --workflow ID`",
    "jobs list-resource-requirements": "use `torc resource-requirements list`",
    "jobs list-failure-handlers": "use `torc failure-handlers list`",
    "slurm create": _IN_SPEC,
    "slurm update": _IN_SPEC,
    "slurm delete": _IN_SPEC,
    "slurm get": "use `torc slurm list`",
    "slurm plan-allocations": _PLAN,
    "slurm parse-logs": "use `torc jobs logs JOB`",
    "slurm sacct": _SLURM_OWN,
    "slurm stats": _SLURM_OWN,
    "hpc detect": "use `torc hpc show`",
    "hpc match": _PLAN,
    "hpc generate": "no profile is needed: torc asks `sinfo`; see `torc hpc partitions`",
    "scheduled-compute-nodes get": "use `torc scheduled-compute-nodes list`",
    "scheduled-compute-nodes list-jobs": "use `torc results list --compute-node ID`",
    "config init": "write torc.yaml by hand; `torc config show` lists every setting",
    "config paths": "use `torc config show`, which says where each value came from",
    "config validate": "use `torc config show`, which refuses a bad setting",
}

FLAGS = {
    "--password": _ACCESS_FILE,
    "--prompt-password": _ACCESS_FILE,
    "--cookie-header": _ACCESS_FILE,
    "--tls-ca-cert": _ACCESS_FILE,
    "--tls-insecure": _ACCESS_FILE,
    "--skip-version-check": "leave it out: only a newer stored format is refused",
    "--in-memory": _ON_DISK,
    "--snapshot-interval-seconds": _ON_DISK,
    "--torc-server-bin": "set TORC_SERVER_PROGRAM",
    "--ai-recovery": _NO_AI,
    "--ai-agent": _NO_AI,
    "--include-job-ids": "reset those jobs first, with `torc jobs reset-status`",
    "--async": _AT_ONCE,
    "--wait-timeout": _AT_ONCE,
    "--poll-interval": _WOKEN,
    "--claim-backoff-max-secs": _WOKEN,
}


def path_of(ctx: Any) -> str:
    """Return the words that lead to a context's command, such as `torc jobs list`."""
    return f"{path_of(ctx.parent)} {ctx.info_name}" if ctx.parent else "torc"


def instead_of_command(ctx: typer.Context, name: str) -> str:
    """Return the end of the error message for a command of the group at `ctx`, or nothing."""
    advice = COMMANDS.get(f"{path_of(ctx)} {name}".removeprefix("torc "))
    return f": {advice}" if advice else ""
