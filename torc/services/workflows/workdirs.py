"""Finds where the jobs ran of a workflow that was stored without a folder of its own."""

import socket
from itertools import islice
from operator import attrgetter
from pathlib import Path

from torc.model.labels import Labels
from torc.store import Store

_MOST_JOBS_SEARCHED = 256


def last_workdir(store: Store, workflow_id: int, labels: Labels) -> Path | None:
    """Return the folder of this machine's latest runner with these labels, if it exists."""
    if store.workflows.get(workflow_id).settings.folder:
        return None
    first = list(islice(store.jobs.states(workflow_id).indexes(), _MOST_JOBS_SEARCHED))
    jobs = store.jobs.read(workflow_id, first)
    without_own = [job.index for job in jobs if not (job.details.workdir or job.profile.workdir)]
    results = list(store.results.read(workflow_id, without_own))
    runners = store.runners.read(list({result.runner_id for result in results}))
    here = socket.gethostname(), labels
    own = {each.id for each in runners if (each.offer.hostname, each.offer.labels) == here}
    ran_here = (r for r in results if r.runner_id in own and r.measures.cause != "runner_lost")
    if latest := max(ran_here, key=attrgetter("started_at"), default=None):
        folder = latest.measures.workdir or store.workflows.get(workflow_id).settings.submission_dir
        if folder and Path(folder).is_dir():
            return Path(folder)
    return None
