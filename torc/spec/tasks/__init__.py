"""Reads task files, which have `tasks` with `needs`, `run`, `uses` and resource tags."""

from torc.spec.tasks.graph import build_task_graph

__all__ = ["build_task_graph"]
