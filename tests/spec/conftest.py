import textwrap
from pathlib import Path

import pytest

from torc.spec import SpecError, load_spec


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in the working directory, which is empty."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    return write


@pytest.fixture
def load(write):
    def load(text, name="spec.yaml", **options):
        return load_spec(write(name, text), **options)

    return load


@pytest.fixture
def refusal(load):
    def refusal(text, name="spec.yaml", **options):
        with pytest.raises(SpecError) as caught:
            load(text, name, **options)
        return caught.value

    return refusal
