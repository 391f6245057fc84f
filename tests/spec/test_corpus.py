"""The original Torc's example specs, from the folder that TORC_CORPUS names."""

import csv
import os
from pathlib import Path

import pytest

from torc.spec import ChecksFailed, SpecError, load_spec, spec_from_data
from torc.spec.dump import dump_spec

CORPUS = Path(os.environ.get("TORC_CORPUS", "")).absolute()
ROWS = []
if os.environ.get("TORC_CORPUS"):
    ROWS = list(csv.DictReader((CORPUS / "expected.tsv").read_text().splitlines(), delimiter="\t"))
LOADABLE = [row for row in ROWS if row["verdict"] != "invalid"]

pytestmark = pytest.mark.skipif(not ROWS, reason="TORC_CORPUS is not set")


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=[row["file"] for row in rows])


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(CORPUS)
    monkeypatch.chdir(tmp_path)


@each(ROWS)
def test_verdict(row):
    try:
        load_spec(CORPUS / row["file"])
        verdict = "valid"
    except ChecksFailed:
        verdict = "needs_skip_checks"
    except SpecError as error:
        assert "duplicate job name" in error.cause
        verdict = "invalid"
    assert verdict == row["verdict"]


@each(LOADABLE)
def test_counts(row):
    summary = load_spec(CORPUS / row["file"], skip_checks=True).summary
    assert summary["job_count"] == int(row["jobs"])
    assert summary["file_count"] == int(row["files"])
    assert summary["user_data_count"] == int(row["user_data"])
    if "ignored" in row["note"] or "dropped" in row["note"]:
        # The original drops KDL nodes that we keep.
        assert summary["dependency_count"] >= max(int(row["edges"]), 1)
    else:
        assert summary["dependency_count"] == int(row["edges"])


@each(LOADABLE)
def test_a_spec_written_back_gives_the_same_graph(row, tmp_path):
    loaded = load_spec(CORPUS / row["file"], skip_checks=True)
    assert spec_from_data(loaded.tree, skip_checks=True).graph == loaded.graph
    for format in ("yaml", "json"):
        copy = tmp_path / f"copy.{format}"
        copy.write_text(dump_spec(loaded.tree, format))
        assert load_spec(copy, skip_checks=True).graph == loaded.graph
