import pytest

from torc.util.replacing import replacement, write_private


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "kept"
    write_private(path, b"old")
    with pytest.raises(OSError, match="full"), replacement(path) as file:
        file.write(b"half")
        raise OSError("full")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
    assert path.stat().st_mode & 0o077 == 0
