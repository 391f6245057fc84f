"""DV Flow's command, its sample flows, and the comparison of what two runs have made."""

import csv
import os
import sys
from pathlib import Path

DFM = Path(sys.executable).with_name("dfm")
CORPUS = Path(os.environ.get("TORC_CORPUS", "")).absolute() / "dv-flow"
ROWS = []
if os.environ.get("TORC_CORPUS"):
    ROWS = list(csv.reader((CORPUS / "tasks.tsv").read_text().splitlines()[1:], delimiter="\t"))


def files_of(folder, ignored):
    """The text of each file under `rundir`, except those whose paths match a pattern."""
    found = {path.relative_to(folder).as_posix(): path for path in folder.glob("rundir/*/**/*")}
    return {
        name: path.read_text().replace(str(folder), "FOLDER")
        for name, path in found.items()
        if path.is_file() and not ignored.search(name)
    }
