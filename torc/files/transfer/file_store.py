"""Puts content into a store that fsspec can reach, such as S3, and gets it from there."""

import os
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any

from torc.files.digests import Hasher, digest_of_bytes
from torc.files.transfer.contents import PIECE_BYTES, Check, Content, Slice
from torc.files.transfer.errors import CannotTravel, Delayed

_THREADS = 8
_READ_BYTES = 4 * PIECE_BYTES
_UPLOAD_BYTES = 16 * PIECE_BYTES
"""S3 takes 10,000 parts, so larger files get larger ones."""


class FileStore:
    """The contents at a URL, each in a file that is named by its digest. Any thread may call it.

    Its methods raise Delayed. The credentials are whatever fsspec finds on this machine.
    """

    def __init__(self, url: str) -> None:
        """Raises CannotTravel if this machine lacks the package that the URL needs."""
        self._url = url
        try:
            import fsspec

            self._files, self._root = fsspec.core.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise CannotTravel(
                f"cannot use the file store {url}: {error}; `pip install 'torc-dispatch[files]'` "
                "adds file:// and s3://"
            ) from None
        self._is_local = "file" in self._files.protocol

    def put(self, files: Mapping[bytes, Slice], check: Check) -> None:
        """Store, by digest, those of the files that the store lacks."""
        small = {digest: place for digest, place in files.items() if place.size <= PIECE_BYTES}
        with ThreadPoolExecutor(_THREADS) as threads:
            for _ in threads.map(lambda digest: self._put(digest, small[digest], check), small):
                check()
        for digest in files.keys() - small.keys():
            self._put(digest, files[digest], check)

    def put_manifest(self, manifest: bytes) -> str:
        """Store some bytes, and return the word by which `manifest` finds them."""
        digest = digest_of_bytes(manifest)
        self._write(digest, len(manifest), iter([manifest]))
        return digest.hex()

    def manifest(self, word: str) -> bytes:
        """Return what `put_manifest` stored."""
        with self._errors():
            manifest: bytes = self._files.cat_file(self._path(bytes.fromhex(word)))
        if digest_of_bytes(manifest).hex() != word:
            raise Delayed("error", f"the file store {self._url} has a damaged file {word}")
        return manifest

    def read(self, wanted: Sequence[tuple[Content, int]]) -> Generator[bytes, None, None]:
        """Yield each content from its offset on, reading a few pieces ahead."""
        asked: deque[Future[bytes]] = deque()
        with ThreadPoolExecutor(_THREADS) as threads:
            for content, offset in wanted:
                for start in range(offset, content.size, _READ_BYTES):
                    end = min(start + _READ_BYTES, content.size)
                    asked.append(threads.submit(self._read, content.digest, start, end))
                    while len(asked) >= (_THREADS if end - start < PIECE_BYTES else 3):
                        yield asked.popleft().result()
            while asked:
                yield asked.popleft().result()

    def _read(self, digest: bytes, start: int, end: int) -> bytes:
        with self._errors():
            piece: bytes = self._files.cat_file(self._path(digest), start=start, end=end)
        return piece

    def _put(self, digest: bytes, place: Slice, check: Check) -> None:
        with self._errors(), suppress(FileNotFoundError):
            if self._files.size(self._path(digest)) == place.size:
                return
        self._write(digest, place.size, _checked(place, digest, check))

    def _write(self, digest: bytes, size: int, pieces: Iterator[bytes]) -> None:
        """A file gets its name only once it is whole, and has proved to have that digest."""
        path = self._path(digest)
        if size <= PIECE_BYTES and not self._is_local:
            whole = b"".join(pieces)
            with self._errors():
                self._files.pipe_file(path, whole)
            return
        draft = f"{path}.{os.urandom(8).hex()}"
        try:
            with self._errors(), closing(self._create(draft, size)) as file:
                for piece in pieces:
                    file.write(piece)
            with self._errors():
                self._files.mv(draft, path)
        except BaseException:
            with suppress(Exception):
                self._files.rm_file(draft)
            raise

    def _create(self, path: str, size: int) -> Any:
        if self._is_local:
            self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
        return self._files.open(path, "wb", block_size=max(_UPLOAD_BYTES, size // 9000))

    def _path(self, digest: bytes) -> str:
        return f"{self._root.rstrip('/')}/{digest[:1].hex()}/{digest.hex()}"

    @contextmanager
    def _errors(self) -> Iterator[None]:
        """Each of fsspec's back ends raises errors of its own."""
        try:
            yield
        except (Delayed, CannotTravel):
            raise
        except Exception as error:
            what = f"{type(error).__name__}: {error}"
            raise Delayed("error", f"the file store {self._url} failed with {what}") from None


def _checked(place: Slice, digest: bytes, check: Check) -> Iterator[bytes]:
    hasher = Hasher()
    for piece in place.pieces():
        check()
        hasher.update(piece)
        yield piece
    if hasher.digest() != digest:
        raise Delayed("link", f"{place.path} changed on its way")
