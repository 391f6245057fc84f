import os

import pytest


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    """Empty layers in scratch folders. `write("user", text)` fills one and returns its file."""
    folders = {
        "system": tmp_path / "etc",
        "user": tmp_path / "config" / "torc",
        "project": tmp_path / "project",
    }
    for folder in folders.values():
        folder.mkdir(parents=True)
    for name in [name for name in os.environ if name.startswith("TORC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TORC_SYSTEM_CONFIG_DIR", str(folders["system"]))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(folders["project"])

    def write(layer, content, name="torc.yaml"):
        path = folders[layer] / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
