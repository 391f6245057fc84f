"""Cuts long lists into pages."""

from typing import Annotated, Any

from msgspec import Meta, Struct

PAGE_ROWS = 50


class Page(Struct, kw_only=True):
    """A request for one page of a list."""

    page: Annotated[int, Meta(ge=1)] = 1
    """One past the end stands for the last, since lists shrink while they are watched."""

    def rows(self, total: int) -> slice:
        """Return the rows of this page among `total`."""
        first = min(self.page - 1, max(total - 1, 0) // PAGE_ROWS) * PAGE_ROWS
        return slice(first, first + PAGE_ROWS)

    def of(self, total: int) -> dict[str, Any]:
        """Describe this page of `total` rows for the browser."""
        page = self.rows(total).start // PAGE_ROWS + 1
        return {"page": page, "page_rows": PAGE_ROWS, "total": total}
