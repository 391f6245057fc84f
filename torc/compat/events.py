"""Implements the API's methods for events."""

from __future__ import annotations

from typing import Any

from torc.compat import models
from torc.compat.connection import Connection, Paging, endpoint, model_of, page
from torc.model.records import Event
from torc.services.views import event_record
from torc.services.workflows import own_events
from torc.services.workflows.events import WorkflowEvent, paged_events
from torc.util.windowed import Windowed, joined


class EventMethods(Connection):
    """Lists events. Those that a script has created have an id, and can be deleted."""

    @endpoint
    def create_event(self, event_model: models.EventModel) -> models.EventModel:
        """Add an event. It is stored under the broker's time."""
        model = models.EventModel.model_validate(event_model)
        data = model.data if isinstance(model.data, dict) else {"data": model.data}
        event_id = own_events.add(self.store, model.workflow_id, data)
        return model.model_copy(update={"id": event_id})

    @endpoint
    def get_event(self, id: int) -> models.EventModel:
        """Return an event that a script has created."""
        return model_of(models.EventModel, _record(own_events.get(self.store, id)))

    @endpoint
    def list_events(
        self,
        workflow_id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        category: str | None = None,
        after_timestamp: int | None = None,
    ) -> models.Page[models.EventModel]:
        """List the events that a workflow still has, oldest first."""
        store, paging = self.store, Paging(offset, limit, sort_by, reverse_sort)
        field = paging.sort_field(models.EventModel, "workflow_id", "timestamp")
        since = max((after_timestamp or 0) + 1, 0)

        def having(*has_id: bool) -> Windowed[WorkflowEvent]:
            def keeps(event: Event) -> bool:
                is_own = own_events.id_of(event) is not None
                return is_own in has_id and category in (None, _category(event))

            return paged_events(store, workflow_id, keeps, since)

        def scan() -> Windowed[WorkflowEvent]:
            return joined(having(False), having(True)) if field == "id" else having(False, True)

        query = "events", category, since, field
        events = self._shared.lists.get(store, workflow_id, query, scan, follows_progress=True)
        if field == "data":
            return page(models.EventModel, map(_record, events.read(0, events.total)), paging)
        return paging.page(models.EventModel, events, _record)

    @endpoint
    def delete_event(self, id: int) -> models.EventModel:
        """Delete an event that a script has created."""
        return model_of(models.EventModel, _record(own_events.delete(self.store, id)))

    @endpoint
    def delete_events(self, workflow_id: int) -> models.DeleteCountResponse:
        """Delete the events that scripts have created. Those of torc itself stay."""
        return models.DeleteCountResponse(count=own_events.delete_all(self.store, workflow_id))


def _category(event: Event) -> Any:
    is_own = event.kind == own_events.KIND
    return event.data.get("category") if is_own else event.kind.partition("_")[0]


def _moment(event: Event) -> int:
    return round(event.time * 1000)


def _record(event: WorkflowEvent) -> dict[str, Any]:
    record = event_record(event)
    data = {key: value for key, value in event.data.items() if key != own_events.NUMBER}
    if event.kind != own_events.KIND:
        data |= {key: record[key] for key in ("type", "job_id", "job_name", "user") if record[key]}
        data["category"] = _category(event)
    return record | {"id": own_events.id_of(event), "timestamp": _moment(event), "data": data}
