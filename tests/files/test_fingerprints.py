"""Digests of files and folders, and the cache that spares reading them."""

import os
from types import SimpleNamespace

import pytest

from torc.files import fingerprints
from torc.files.digests import Hasher, digest_of_bytes, digest_of_file, files_in
from torc.files.fingerprints import Fingerprints


@pytest.fixture
def reads(monkeypatch):
    """The names of the files that have been read."""
    names = []

    def counting(path):
        names.append(os.path.basename(path))
        return digest_of_file(path)

    monkeypatch.setattr(fingerprints, "digest_of_file", counting)
    return names


def test_a_file_has_the_digest_of_its_bytes_however_they_are_cut(tmp_path):
    content, hasher = os.urandom(2_500_000), Hasher()
    (tmp_path / "a").write_bytes(content)
    for start in range(0, len(content), 70_001):
        hasher.update(content[start : start + 70_001])
    assert digest_of_file(str(tmp_path / "a")) == hasher.digest() == digest_of_bytes(content)


def test_a_folder_stands_for_the_names_and_contents_of_its_files(tmp_path):
    def digest(name, files):
        for path, text in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(text)
        return Fingerprints().digest(str(tmp_path / name), lambda path: path.endswith("logs"))

    first = digest("first", {"a": "1", "sub/b": "2"})
    assert digest("same", {"sub/b": "2", "a": "1", "logs/c": "3"}) == first
    assert digest("edited", {"a": "1", "sub/b": "3"}) != first
    assert digest("renamed", {"a": "1", "sub/c": "2"}) != first
    assert digest("absent", {}) is None


def test_loops_of_links_and_pipes_are_not_entered(tmp_path):
    (tmp_path / "a").write_text("1")
    (tmp_path / "to_a").symlink_to("a")
    (tmp_path / "up").symlink_to(".")
    (tmp_path / "itself").symlink_to("itself")
    (tmp_path / "nowhere").symlink_to("absent")
    os.mkfifo(tmp_path / "pipe")
    assert sorted(name for name, _, _ in files_in(str(tmp_path))) == ["a", "to_a"]
    assert Fingerprints().digest(str(tmp_path / "pipe"))


def test_only_a_file_that_changed_is_read_again(tmp_path, reads):
    for name in "ab":
        (tmp_path / name).write_text(name)
    first = Fingerprints()
    before = first.digest(str(tmp_path))
    first.settle(wait=True)
    later = Fingerprints(first.take_new())
    reads.clear()
    assert later.digest(str(tmp_path)) == before
    assert reads == []

    old = (tmp_path / "b").stat()
    (tmp_path / "b").write_text("c")
    os.utime(tmp_path / "b", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert later.digest(str(tmp_path)) != before
    assert reads == ["b"]


@pytest.mark.parametrize("file_servers_lead", [-600, 0, 600])
def test_an_edit_within_one_tick_of_the_clock_is_seen(tmp_path, file_servers_lead):
    path, cache = tmp_path / "a", Fingerprints()
    path.write_text("1")
    second = int(path.stat().st_mtime) + file_servers_lead
    times = {f"st_{kind}time": second for kind in "mc"}
    times |= {f"{name}_ns": second * 10**9 for name in times}
    status = SimpleNamespace(st_size=1, st_ino=1, **times)
    assert cache.file_digest(str(path), status) == digest_of_bytes(b"1")
    path.write_text("2")
    assert cache.file_digest(str(path), status) == digest_of_bytes(b"2")
    assert cache.take_new() == {}


def test_a_huge_file_is_known_by_its_size_and_time(tmp_path, reads):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(fingerprints.LARGEST_READ_BYTES + 1)
    before = Fingerprints().digest(file.name)
    os.utime(file.name, (1, 1))
    assert Fingerprints().digest(file.name) != before
    assert reads == []
