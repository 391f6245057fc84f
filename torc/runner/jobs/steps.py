"""Wraps the command of an `srun` step, to do on its node what the runner does for a local job."""

import shlex
import sys

from torc.runner.jobs import scratch

MARK_VARIABLE = "TORC_STEP_TOKEN"
"""Marks the command's own processes. The attempt's token would also find srun and the wrapper."""

_MAKE_SCRATCH = f"""
TMPDIR=$(mktemp -d "${{TMPDIR:-/tmp}}/torc-job-XXXXXXXX") || exit
export TMPDIR {scratch.VARIABLE}="$TMPDIR"
trap 'chmod -R u+rwx "$TMPDIR"; rm -rf "$TMPDIR"' EXIT
"""
# Slurm signals every process of a step, and kills them all when this shell exits.
_RUN_AND_AWAIT_LEFTOVERS = f"""
trap : HUP INT TERM USR1 USR2
{MARK_VARIABLE}=$TORC_ATTEMPT_TOKEN "$@"
code=$?
if grep -qsF "{MARK_VARIABLE}=$TORC_ATTEMPT_TOKEN" /proc/[0-9]*/environ; then
    {shlex.quote(sys.executable)} -I -m torc.runner.processes.step_leftovers \\
        {MARK_VARIABLE} "$TORC_ATTEMPT_TOKEN" $code
fi
exit $code
"""


def wrapper(*, with_scratch: bool) -> list[str]:
    """The words that go between srun and the job's shell."""
    return ["/bin/sh", "-c", _MAKE_SCRATCH * with_scratch + _RUN_AND_AWAIT_LEFTOVERS, "torc"]
