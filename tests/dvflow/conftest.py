import json
import os
import re
import shutil
import textwrap

import pytest

from tests.cluster.conftest import scheduler  # noqa: F401
from tests.dvflow.corpus import DFM, files_of
from tests.support import Torc
from torc import Client

collect_ignore_glob = [] if DFM.exists() else ["test_*.py"]

OF_ONE_RUN = re.compile(r"^rundir/\.torc/|\.trace\.json$")
"""torc's own folder, and DV Flow's record of times."""
MEMENTOS = "rundir/cache/mementos.json"


class Dfm(Torc):
    """The command `dfm`, which finds the test's broker."""

    program = str(DFM)

    def flow(self, text):
        (self.cwd / "flow.yaml").write_text(textwrap.dedent(text))

    def config(self, text):
        (self.cwd / ".dfm").mkdir(exist_ok=True)
        (self.cwd / ".dfm/config.yaml").write_text(textwrap.dedent(text))

    def words(self, task, *flags, **options):
        given = (f"--runner-opt={key}={value}" for key, value in options.items())
        return "run", "--runner", "torc", *flags, *given, task

    def run(self, task, *flags, code=0, **options):
        return self(*self.words(task, *flags, **options), code=code)

    def read(self, path):
        return (self.cwd / "rundir" / path).read_text()

    def compare(self, task, *flags, runs=1):
        """Run a task locally and under torc, and return the exit codes and files of both."""
        made = []
        for runner in ("local", "torc"):
            shutil.rmtree(self.cwd / "rundir", ignore_errors=True)
            made.append([])
            for _ in range(runs):
                process = self.start("run", "--runner", runner, *flags, task)
                print(*process.communicate(timeout=120))
                files = files_of(self.cwd, OF_ONE_RUN)
                files[MEMENTOS] = json.loads(files[MEMENTOS])  # Its order is that of the ends.
                made[-1].append((process.returncode, files))
        for (code, files), expected in zip(made[1], made[0], strict=True):
            assert files == expected[1] and code == expected[0]
        return made[1][-1]


@pytest.fixture
def dfm(torc, tmp_path, monkeypatch):
    monkeypatch.setenv("DFM_INSTALL_CONFIG", os.devnull)
    # As in an activated environment. Otherwise only torc adds this folder to its jobs' PATH.
    monkeypatch.setenv("PATH", str(DFM.parent), prepend=os.pathsep)
    command = Dfm(tmp_path)
    command.env = torc.env
    yield command
    command.close()


@pytest.fixture
def client(store):
    return Client(store=store)
