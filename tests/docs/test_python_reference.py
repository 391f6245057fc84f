"""docs/python-reference.md is current, and covers the public names."""

import torc
from tests.support import ROOT
from torc import reference

PAGE = (ROOT / "docs/python-reference.md").read_text(encoding="utf-8")


def test_it_is_current():
    assert reference.page() == PAGE, "run `python -m torc.reference > docs/python-reference.md`"


def test_it_has_the_public_names_and_what_calls_return():
    headings = {line.lstrip("# ") for line in PAGE.splitlines() if line.startswith("#")}
    assert {f"torc.{name}" for name in torc.__all__} <= headings
    assert {"Client.create", "WorkflowBuilder.add", "Job", "Row", "RunSummary"} <= headings
