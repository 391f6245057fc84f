"""Decides which declared paths travel, and under which names.

A name is a path from the workflow's folder with `/` between its parts, on every system.
"""

import ntpath
import posixpath
import re
from collections.abc import Container, Iterable, Iterator

from torc.files.transfer.errors import CannotTravel

WHOLE_FOLDER = "."

_FORBIDDEN_ON_WINDOWS = re.compile(r'[<>:"\\|?*\x00-\x1f]')
_WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?", re.I)


def name_of(path: str, workdir: str | None) -> str | None:
    """Return the name of a path that a job in `workdir` declares. None if it does not travel."""
    if is_absolute(path) or (workdir and (is_absolute(workdir) or workdir.startswith("~"))):
        return None
    name = posixpath.normpath(posixpath.join(workdir or "", path))
    return None if name.partition("/")[0] == ".." else name


def names_of(paths: Iterable[str], workdir: str | None) -> list[str]:
    """Return the names of those paths that travel, sorted."""
    return sorted(set(filter(None, (name_of(path, workdir) for path in paths))))


def is_absolute(path: str) -> bool:
    """Tell whether a path is absolute on any system."""
    return path.startswith(("/", "\\")) or ntpath.isabs(path)


def lineage(name: str) -> Iterator[str]:
    """Yield a name, and then those of the folders that hold it."""
    while name and name != WHOLE_FOLDER:
        yield name
        name = name.rpartition("/")[0]
    yield WHOLE_FOLDER


def is_within(name: str, names: Container[str]) -> bool:
    """Tell whether a name is one of `names`, or lies in one of them."""
    return any(each in names for each in lineage(name))


def check_for_windows(names: Iterable[str]) -> None:
    """Raise CannotTravel unless Windows can hold all these names at once, as they are."""
    by_folded: dict[str, str] = {}
    for name in names:
        for each in lineage(name):
            if each == WHOLE_FOLDER or by_folded.get(each.lower()) == each:
                break
            if (other := by_folded.setdefault(each.lower(), each)) != each:
                raise CannotTravel(f"Windows cannot tell {each!r} from {other!r}; rename one")
            if reason := _why_not_on_windows(each.rpartition("/")[2]):
                raise CannotTravel(f"Windows cannot hold the name {each!r}, which {reason}")


def _why_not_on_windows(part: str) -> str | None:
    if found := _FORBIDDEN_ON_WINDOWS.search(part):
        return f"contains {found[0]!r}" + "; write / between folders" * (found[0] == "\\")
    if part.endswith((".", " ")):
        return "ends with a dot or a space"
    return "is that of a device" if _WINDOWS_DEVICE.fullmatch(part) else None
