"""Makes a worker import the modules that its client would, as they are now."""

import os
import sys
from contextlib import suppress
from importlib import machinery
from types import CodeType


def import_from(folders: list[str]) -> None:
    """Look for modules in these folders first, and never run stale bytecode of theirs."""
    loaders = (
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_FreshLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path[:0] = folders
    sys.path_hooks.insert(0, machinery.FileFinder.path_hook(*loaders))
    sys.path_importer_cache.clear()


class _FreshLoader(machinery.SourceFileLoader):
    """Python takes bytecode for current if its source has the same size and whole second."""

    def get_code(self, fullname: str) -> CodeType | None:
        from importlib.util import cache_from_source

        with suppress(OSError):
            if os.stat(cache_from_source(self.path)).st_mtime_ns <= os.stat(self.path).st_mtime_ns:
                return self.source_to_code(self.get_data(self.path), self.path)
        return super().get_code(fullname)
