"""The command line inside the test's own process, which is many times quicker to start."""

import io
import json
import logging
import subprocess

import pytest

from tests.support import Torc
from torc.cli.main import main


class InProcess(Torc):
    """`start` still starts a real process."""

    def __init__(self, cwd, capsys, monkeypatch):
        super().__init__(cwd)
        self.capsys, self.monkeypatch = capsys, monkeypatch

    def __call__(self, *args, code=0, input=""):
        content = input if isinstance(input, bytes) else input.encode()
        self.monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        self.capsys.readouterr()
        returned = main(list(map(str, args)))
        out, err = self.capsys.readouterr()
        assert code in (None, returned), f"exit {returned}\n{out}\n{err}"
        return subprocess.CompletedProcess(args, returned, out, err)

    def items(self, *args):
        return self.json(*args)["items"]

    def column(self, key, *args):
        return [item.get(key) for item in self.items(*args)]

    def statuses(self, workflow):
        return {job["name"]: job["status"] for job in self.items("jobs", "list", workflow)}

    def job_id(self, workflow, name):
        return next(j["id"] for j in self.items("jobs", "list", workflow) if j["name"] == name)

    def refuses(self, *args, code=1, **options):
        """The message of a command that must fail, and print no result."""
        done = self(*args, code=code, **options)
        assert done.stdout == ""
        return done.stderr

    def export(self, workflow, *flags):
        return json.loads(self("workflows", "export", workflow, *flags).stdout)


@pytest.fixture
def cli(redis_url, namespace, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TORC_API_URL", redis_url)
    monkeypatch.setenv("TORC_NAMESPACE", namespace)
    monkeypatch.setenv("TORC_USERNAME", "ada")
    logger = logging.getLogger("torc")
    monkeypatch.setattr(logger, "handlers", [])
    command, level = InProcess(tmp_path, capsys, monkeypatch), logger.level
    yield command
    command.close()
    logger.setLevel(level)
