"""Names, the cache, and reading content through the broker."""

import os
import random
from contextlib import closing

import pytest

from torc.files.transfer import local_folder
from torc.files.transfer.cache import Cache
from torc.files.transfer.contents import Content, Slice, path_in, receive
from torc.files.transfer.errors import CannotTravel, Delayed
from torc.files.transfer.exchange import Exchange
from torc.files.transfer.local_folder import Entry, LocalFolder
from torc.files.transfer.names import check_for_windows, name_of
from torc.model.errors import InvalidInput
from torc.spec import spec_from_data


def go_on():
    pass


@pytest.fixture
def offered(store, tmp_path):
    """Offers some contents, and returns their names and a source that another process has."""
    with closing(Exchange(store)) as sender, closing(Exchange(store)) as receiver:

        def offer(*blobs, manifest=b"manifest"):
            places = {}
            for number, blob in enumerate(blobs):
                (path := tmp_path / f"blob{number}").write_bytes(blob)
                places[Slice(str(path), len(blob)).content()] = Slice(str(path), len(blob))
            files = {content.digest: place for content, place in places.items()}
            return list(places), receiver.source(sender.offer(manifest, files), go_on)

        yield offer


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def test_contents_of_any_size_and_a_long_manifest_arrive_whole(offered, inbox):
    dice = random.Random(1)
    sizes = [0, 1, 65_535, 65_536, 65_537, 2**20 + 1, *(dice.randrange(9, 99) for _ in range(300))]
    blobs, manifest = [dice.randbytes(size) for size in sizes], dice.randbytes(200_000)
    contents, source = offered(*blobs, manifest=manifest)
    receive(source, contents, str(inbox), go_on)
    assert [(inbox / each.digest.hex()).read_bytes() for each in contents] == blobs
    assert source.manifest() == manifest


def test_a_transfer_goes_on_where_it_stopped(offered, inbox, tmp_path):
    [content], source = offered(blob := random.Random(1).randbytes(500_000))
    (inbox / content.digest.hex()).write_bytes(blob[:300_000])
    (tmp_path / "blob0").write_bytes(bytes(300_000) + blob[300_000:])  # Not to be read again.
    receive(source, [content], str(inbox), go_on)
    assert (inbox / content.digest.hex()).read_bytes() == blob


@pytest.mark.parametrize("changed", [b"after!", b"cut"])
def test_a_file_that_changes_on_its_way_does_not_arrive(offered, inbox, tmp_path, changed):
    contents, source = offered(b"before")
    (tmp_path / "blob0").write_bytes(changed)
    with pytest.raises(Delayed, match="changed"):
        receive(source, contents, str(inbox), go_on)
    assert not any(path.read_bytes() for path in inbox.iterdir())


def test_only_what_is_on_offer_can_be_read(offered, inbox):
    [content], source = offered(b"offered")
    for other in (Content(bytes(16), 7), content._replace(size=8)):
        with pytest.raises(Delayed):
            receive(source, [other], str(inbox), go_on)


def test_the_cache_keeps_the_recently_used_within_its_limit(offered, inbox, tmp_path):
    contents, source = offered(*(bytes([n]) * 40_960 for n in range(12)), bytes(300_000))
    cache, kept = Cache(str(tmp_path / "cache"), 210_000), tmp_path / "cache/contents"
    for content in contents[1:]:
        for each in (content, contents[0]):
            cache.fetch(source, [each], str(inbox), go_on)
            os.unlink(path_in(str(inbox), each))
            assert sum(path.stat().st_size for path in kept.iterdir()) <= 210_000
    assert {contents[0].digest.hex(), contents[11].digest.hex()} <= set(os.listdir(kept))


def test_a_file_that_reruns_know_by_its_time_keeps_that_time(tmp_path, inbox, monkeypatch):
    monkeypatch.setattr(local_folder, "LARGEST_READ_BYTES", 3)
    (tmp_path / "large").write_text("large")
    os.utime(tmp_path / "large", ns=(0, 1234_567_890))
    [entry], _ = LocalFolder(str(tmp_path)).entries(["large"])
    staging = (target := LocalFolder(str(inbox))).staging("key")
    with open(path_in(staging, entry.content), "w") as file:
        file.write("large")
    target.place([entry], staging, lambda old: True)
    assert (inbox / "large").stat().st_mtime_ns == 1234_567_890


@pytest.mark.parametrize("name", ["../up", "a/../../up", "/etc/up", "", "a//b", "a\0b"])
def test_a_folder_places_no_name_that_leaves_it(inbox, name):
    with pytest.raises(CannotTravel):
        LocalFolder(str(inbox)).place([Entry(name)], str(inbox), lambda old: True)


@pytest.mark.parametrize(
    ("path", "workdir", "name"),
    [
        ("./a//b/", None, "a/b"),
        ("../b", "a", "b"),
        ("..b", None, "..b"),
        ("../../b", "a", None),
        ("/a", None, None),
        (r"C:\a", None, None),
        ("a", "/scratch", None),
        ("a", "~/runs", None),
    ],
)
def test_only_paths_inside_the_folder_have_a_name(path, workdir, name):
    assert name_of(path, workdir) == name


@pytest.mark.parametrize(
    "names", ["a:b", "d?/x", "a\\b", "nul", "d/Com1.txt", "end.", "a A", "d/x D/y", "bell\a"]
)
def test_names_that_windows_cannot_hold_are_refused(names):
    check_for_windows(["null", "d/x", "d/y", ".hidden", "ünï cödé", "com10"])
    with pytest.raises(CannotTravel, match="Windows cannot"):
        check_for_windows(names.split())


@pytest.mark.parametrize("url", ["folder", "/mnt/a", "file://a", "s3://", "sftp://me:word@host/a"])
def test_a_file_store_is_a_url_without_a_password(url):
    with pytest.raises(InvalidInput, match=r"not a URL|password") as refusal:
        spec_from_data({"name": "a", "jobs": [{"name": "a", "command": "a"}], "file_store": url})
    assert "me:word" not in str(refusal.value)
