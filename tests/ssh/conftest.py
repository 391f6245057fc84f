import pytest

from tests.ssh.lab import SSHD, Lab


@pytest.fixture
def lab(torc, tmp_path_factory):
    if not SSHD:
        pytest.skip("needs OpenSSH's server")
    made = Lab(tmp_path_factory.mktemp("lab"), torc.cwd)
    torc.env["TORC_CONFIG"] = str(made.folder / "torc.yaml")
    yield made
    torc.close()
    made.close()
