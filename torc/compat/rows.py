"""What the methods for a workflow's tables share."""

from __future__ import annotations

from typing import Any

from torc.compat.connection import M, model_of
from torc.model.records import Row
from torc.services.views import row_record


def row_model(kind: type[M], row: Row[Any]) -> M:
    return model_of(kind, row_record(row))
