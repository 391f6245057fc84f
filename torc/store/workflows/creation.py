"""Uploads a graph as a draft that nobody sees, so that it can appear whole."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from torc.model.errors import TorcError
from torc.model.graph import JobGraph
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.store.connection.broker import Broker, Refused, nonce
from torc.store.layout.columns import Column, Span
from torc.store.layout.edit_steps import in_parts
from torc.store.layout.keys import PAGE_ROWS
from torc.store.layout.rows import encode
from torc.store.maintenance import finish_workflow_maintenance
from torc.store.workflows.changes import Change, Forgotten, NewJobs, check_limits
from torc.store.workflows.spec_rows import SPEC_ROWS, SpecRows
from torc.store.workflows.tables import table_rows

Progress = Callable[[int, int], None]
"""Is told how many steps are done, of how many."""

SETTINGS, SWEEPS = "settings", "sweeps"
_ROWS_PER_STEP = 15 * PAGE_ROWS
"""Whole pages, and few enough to go as the arguments of one command."""
_BYTES_PER_STEP = 2_000_000


class Draft:
    """A new workflow that has its id, and is not yet visible."""

    def __init__(self, broker: Broker, graph: JobGraph, *, is_shared: bool = True) -> None:
        self._broker = broker
        self._graph = graph
        self._is_shared = is_shared
        self._jobs = NewJobs(graph.jobs, 0, 0)
        check_limits(broker, self._jobs.profiles)
        self.id = Column(broker, "workflows", "workflow").reserve_ids(1)
        self._author, self._changes = nonce(), 0

    def upload(self, on_jobs: Callable[[int], None]) -> None:
        """Store the graph in steps, telling `on_jobs` how many jobs are done."""
        self._run(
            "draft",
            {
                "author": self._author,
                "server": self._broker.server_id,
                "is_shared": self._is_shared,
            },
        )
        try:
            self._upload_documents()
            self._upload_tables()
            for first in _steps(len(self._jobs.gates)):
                self._push("gates", first, self._jobs.gates[first : first + _ROWS_PER_STEP])
            first_id = self._number("jobs", len(self._graph.jobs))
            for first in _steps(len(self._graph.jobs)):
                rows = self._jobs.rows(first_id, first, first + _ROWS_PER_STEP)
                self._upload_inputs(self._jobs.inputs.take())
                self._push("jobs", first, rows)
                on_jobs(first)
        except BaseException:
            self._discard()
            raise

    def publish(self, plan: str) -> None:
        """Make the workflow visible, and begin the other phases of `plan`."""
        try:
            self._run("plan", {"plan": plan, "receipt": nonce(), "draft": self._state()})
        except Forgotten:
            self._discard()
            raise

    def _upload_documents(self) -> None:
        change = Change(self._broker, self.id)
        change.swap(SETTINGS, None, encode(self._graph.settings))
        change.swap(SWEEPS, None, encode(self._graph.sweeps))
        change.swap(SPEC_ROWS, None, encode(SpecRows.of_graph(self._graph)))
        self._commit(change)
        profiles = list(self._jobs.profile_texts.items())
        for first in _steps(len(profiles)):
            change = Change(self._broker, self.id)
            change.profiles = dict(profiles[first : first + _ROWS_PER_STEP])
            self._commit(change)

    def _upload_tables(self) -> None:
        graph = self._graph
        has_default = any(each.name == DEFAULT_REQUIREMENT.name for each in graph.requirements)
        tables: dict[str, Sequence[Any]] = {
            "files": graph.files,
            "user_data": graph.user_data,
            "requirements": graph.requirements + ([] if has_default else [DEFAULT_REQUIREMENT]),
            "failure_handlers": graph.failure_handlers,
            "schedulers": graph.schedulers,
            "actions": graph.actions,
        }
        for name, values in tables.items():
            rows = table_rows(self._number(name, len(values)), values)
            for first in _steps(len(rows)):
                self._push(name, first, rows[first : first + _ROWS_PER_STEP])

    def _upload_inputs(self, lists: dict[str, str]) -> None:
        for part, _ in in_parts(lists.items(), lambda entry: len(entry[1])):
            change = Change(self._broker, self.id)
            change.inputs = dict(part)
            self._commit(change)

    def _number(self, column: str, count: int) -> int:
        """Give ids to a whole column, and return the first."""
        if not count:
            return 0
        first_id = Column(self._broker, column, column).reserve_ids(count)
        change = Change(self._broker, self.id)
        change.spans.append(Span(self.id, column, 0, first_id, count))
        self._commit(change)
        return first_id

    def _push(self, column: str, first: int, rows: Sequence[bytes | str]) -> None:
        if len(rows) > 1 and sum(map(len, rows)) > _BYTES_PER_STEP:
            half = len(rows) // 2
            self._push(column, first, rows[:half])
            self._push(column, first + half, rows[half:])
            return
        change = Change(self._broker, self.id)
        change.push(column, first, rows)
        self._commit(change)

    def _commit(self, change: Change) -> None:
        if not change.commit(self._state()):
            raise Forgotten
        self._changes += 1

    def _state(self) -> dict[str, Any]:
        return {"author": self._author, "steps": self._changes}

    def _run(self, script: str, args: dict[str, Any]) -> None:
        try:
            self._broker.run(script, args | {"workflow": self.id})
        except Refused:
            raise Forgotten from None

    def _discard(self) -> None:
        """Delete the draft. If that fails too, its deadline has it removed."""
        with suppress(TorcError), self._broker.without_retries():
            own = {"author": self._author}
            self._run("plan", {"plan": "delete", "receipt": nonce(), "draft": own})
            finish_workflow_maintenance(self._broker, self.id)


def _steps(count: int) -> range:
    return range(0, count, _ROWS_PER_STEP)
