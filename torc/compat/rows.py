"""Converts a row of one of a workflow's tables to the original's model."""

from __future__ import annotations

from typing import Any

from torc.compat.connection import M, model_of
from torc.model.records import Row
from torc.services.views import row_record


def row_model(kind: type[M], row: Row[Any]) -> M:
    """Return a row as a model of this kind."""
    return model_of(kind, row_record(row))
