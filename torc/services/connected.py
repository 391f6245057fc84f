"""What every part of the client works with."""

import os
from pathlib import Path
from typing import Self

from torc.model.records import Job, Workflow
from torc.server import open_store
from torc.services.checks import checked_id
from torc.settings import Settings, load_settings
from torc.store import Store


class Connected:
    def __init__(
        self,
        url: str | None = None,
        *,
        namespace: str | None = None,
        access_file: str | Path | None = None,
        config: str | Path | None = None,
        settings: Settings | None = None,
        store: Store | None = None,
    ) -> None:
        """Without arguments, use the broker that the `torc` command would use here."""
        if settings is None:
            settings = load_settings(
                config,
                url=url,
                namespace=namespace,
                access_file=access_file and os.fspath(access_file),
            )
        self.settings = settings
        self.store = store or open_store(settings)

    def workflow(self, workflow_id: int) -> Workflow:
        return self.store.workflows.get(checked_id(workflow_id, "workflow"))

    def job(self, job_id: int) -> Job:
        return self.store.jobs.get(checked_id(job_id, "job"))

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def current_user() -> str:
    # Before getpass, which would prefer LOGNAME.
    for variable in ("TORC_USERNAME", "USER", "USERNAME"):
        if name := os.environ.get(variable):
            return name
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # A container's user may have no name.
        return "unknown"
