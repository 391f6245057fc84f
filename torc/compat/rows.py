"""What the methods for a workflow's tables share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from torc.compat import models
from torc.compat.connection import M, Paging, model_of, page_of
from torc.model.records import Row
from torc.services.views import row_record
from torc.util.windowed import of_list


def row_model(kind: type[M], row: Row[Any]) -> M:
    return model_of(kind, row_record(row))


def row_page(
    kind: type[M], rows: Iterable[Row[Any]], paging: Paging, **wanted: Any
) -> models.Page[M]:
    return page_of(kind, of_list(rows), row_record, paging, **wanted)
