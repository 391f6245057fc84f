import subprocess

import pytest

from tests.released.installation import RELEASE, Installation
from tests.support import ROOT


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder that holds the released commit, unpacked from the history."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone whose history has commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@pytest.fixture
def _installed(tmp_path, redis_url):
    """Installs a source tree. All installations of a test work in one folder."""
    (tmp_path / "work").mkdir()
    made = []

    def install(source, namespace):
        variables = {"TORC_API_URL": redis_url, "TORC_NAMESPACE": namespace}
        made.append(Installation(tmp_path / namespace, source, tmp_path / "work", **variables))
        return made[-1]

    yield install
    for torc in made:
        torc.close()


@pytest.fixture
def released(_installed, release, namespace):
    """The released torc, in an empty namespace of its own."""
    return _installed(release, f"{namespace}-released")


@pytest.fixture
def present(_installed, namespace):
    """The present torc, in an empty namespace of its own."""
    return _installed(ROOT, namespace)
