"""Finds the log files of finished attempts."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from torc.files.folders import sees_folder
from torc.runner.logs.names import (
    STDIO_FOLDER,
    SUFFIXES,
    home_output_dir,
    log_folder,
    log_name,
    log_stem,
)
from torc.services.results.reading import JobResult
from torc.store import Store


def log_paths(
    store: Store, results: Iterable[JobResult], output_dir: str | None, default_dir: str
) -> Iterator[tuple[JobResult, str | None, str | None]]:
    """Yield each result with the paths of its stdout and stderr, if they exist on this machine.

    They are looked for in `output_dir`, else in the runner's own folder, else in `default_dir`. If
    that is not on this machine, they may have come home to the workflow's folder.
    """

    @cache
    def folder_and_name(runner_id: int, workflow_id: int) -> tuple[str, str]:
        runners = store.runners.read([runner_id])
        root = output_dir or (runners[0].offer.output_dir if runners else default_dir)
        workflow = store.workflows.get(workflow_id)
        is_elsewhere = not (output_dir or os.path.isdir(os.path.join(root, STDIO_FOLDER)))
        if is_elsewhere and sees_folder(workflow.settings):
            root = home_output_dir(workflow.settings)
        return root, log_name(root, workflow_id, workflow.created_at)

    for result in results:
        root, name = folder_and_name(result.runner_id, result.workflow_id)
        stem = log_stem(name, result.job_id, result.run_id, result.attempt_id)
        folders = (log_folder(result.workflow_id, result.job_id, large) for large in (False, True))
        bases = [os.path.join(root, folder, stem) for folder in folders]
        stdout, stderr = (
            next(
                filter(os.path.exists, (f"{base}{end}" for base in bases for end in suffixes)), None
            )
            for suffixes in zip(SUFFIXES["separate"], SUFFIXES["combined"], strict=True)
        )
        yield result, stdout, stderr
