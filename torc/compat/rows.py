"""What the methods for a workflow's tables share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from torc.compat import models
from torc.compat.connection import M, Paging, model_of, page_of

if TYPE_CHECKING:
    from torc.model.records import Row


def row_model(kind: type[M], row: Row[Any]) -> M:
    from torc.services.views import row_record

    return model_of(kind, row_record(row))


def row_page(
    kind: type[M], rows: Iterable[Row[Any]], paging: Paging, **wanted: Any
) -> models.Page[M]:
    from torc.services.views import row_record

    return page_of(kind, rows, row_record, paging, **wanted)
