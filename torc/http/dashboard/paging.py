"""Long lists go to the browser a page at a time."""

from typing import Annotated, Any

from msgspec import Meta, Struct

PAGE_ROWS = 50


class Page(Struct, kw_only=True):
    page: Annotated[int, Meta(ge=1)] = 1
    """One past the end stands for the last, since lists shrink while they are watched."""

    def rows(self, total: int) -> slice:
        first = min(self.page - 1, max(total - 1, 0) // PAGE_ROWS) * PAGE_ROWS
        return slice(first, first + PAGE_ROWS)

    def of(self, total: int) -> dict[str, Any]:
        page = self.rows(total).start // PAGE_ROWS + 1
        return {"page": page, "page_rows": PAGE_ROWS, "total": total}
