"""Finds the jobs that ran with another `--setup` than their workflow now remembers."""

from collections.abc import Iterable

from torc.model.context import KeptSetup
from torc.store import Store

SETUP_CHANGED = "the setup changed"


def run_before(store: Store, workflow_id: int, setups: Iterable[KeptSetup]) -> set[int]:
    """Find the jobs whose last attempt began before a setup that may apply to them changed."""
    outdated: set[int] = set()
    for setup in (each for each in setups if each.changed_at):
        jobs = store.jobs.read(workflow_id)
        concerned = [job.index for job in jobs if setup.may_apply_to(job.profile.labels)]
        last = store.results.last(workflow_id, concerned)
        outdated.update(job for job in last if last[job].started_at <= setup.changed_at)
    return outdated
