import json
import os
import shutil
import subprocess

import pytest

from tests.support import ROOT, Torc


@pytest.fixture(scope="session")
def tool():
    """Runs a program in the repository's root, or skips the test where it is not installed."""

    def run(name, *args, env=None):
        if not shutil.which(name):
            pytest.skip(f"{name} is not on PATH")
        inherited = {name: value for name, value in os.environ.items() if name[:5] != "TORC_"}
        return subprocess.run(
            [name, *map(str, args)],
            cwd=ROOT,
            env=inherited | (env or {}),
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture(scope="session")
def compose(tool):
    """docker-compose's own reading of the file, for the given variables."""

    def config(**variables):
        flags = ["--env-file", os.devnull, "--profile", "monitoring"]
        return tool("docker-compose", *flags, "config", "--format", "json", env=variables)

    return config


@pytest.fixture(scope="session")
def services(compose):
    result = compose(TORC_PASSWORD="hunter2 #'\"", TORC_DASHBOARD_TOKEN="open-sesame-open-sesame")
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.fixture
def torc(tmp_path):
    command = Torc(tmp_path, TORC_HOME=str(tmp_path / "home"))
    yield command
    command.close()
