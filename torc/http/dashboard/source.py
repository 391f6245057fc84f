"""Where every view gets its facts."""

from torc.client.client import Client
from torc.http.dashboard.memo import Memo
from torc.model.records import Workflow
from torc.services.fleet.routing import Overview, read_overview
from torc.services.graphs.outline import Outline, outline_of_workflow

_OUTLINE_SECONDS = 300


class Source:
    def __init__(self, client: Client) -> None:
        self.client, self.store = client, client.store
        self.memo = Memo()

    def overview(self) -> Overview:
        return self.memo.get("overview", lambda: read_overview(self.store))

    def outline(self, workflow: Workflow) -> Outline:
        version = (workflow.size, workflow.total_jobs, workflow.run_id, workflow.is_started)
        return self.memo.get(
            ("outline", workflow.id, workflow.created_at, version),
            lambda: outline_of_workflow(self.store, workflow.id),
            _OUTLINE_SECONDS,
        )
