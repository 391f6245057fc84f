"""Finds tasks by name in a task file, the files that it imports and the task libraries."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from torc.parsing.conform import conform
from torc.parsing.errors import Place, SpecError, at, unknown
from torc.spec.formats import Document, read_document
from torc.spec.tasks import dfm, schema

_FLOW_FILES = ("flow.dv", "flow.yaml", "flow.yml")
_NAME_KEYS = ("name", "root", "export", "local")
_MAX_NAME_BYTES = 120


@dataclass(eq=False)
class Task:
    """A task as it is written, with its package and its position there."""

    name: str
    """With its package's name in front, if that has one."""
    written: schema.Task
    package: "Package"
    position: int

    @contextmanager
    def blamed(self, *place: str | int) -> Iterator[None]:
        """Give any error of the block this task's file and line."""
        with self.package.blamed("tasks", self.position, *place):
            yield


class Package:
    """One task file, with its tasks by name."""

    def __init__(self, document: Document, default_name: str | None = None) -> None:
        self.document = document
        tree = document.tree
        is_wrapped = isinstance(tree, dict) and "package" in tree
        self.is_flow = is_wrapped and document.format == "yaml"
        """Whether it has the form that DV Flow loads."""
        self._root: Place = ("package",) if is_wrapped else ()
        with document.blamed():
            if is_wrapped:
                self.written = conform(tree, schema.Wrapped, "a task file").package
            else:
                self.written = conform(tree, schema.Package, "a task file")
        self.name = self.written.name or default_name
        self.tasks: dict[str, Task] = {}
        with self.blamed("name"):
            _check_name(self.name or "unnamed")
        for position, written in enumerate(self.written.tasks):
            try:
                self._add(written, position)
            except SpecError:
                with self.blamed("tasks", position):
                    raise

    @cached_property
    def folder(self) -> Path:
        """The absolute folder of the file, the same from wherever it was named."""
        folder = self.document.folder.absolute()
        return folder.resolve() if ".." in folder.parts else folder

    @contextmanager
    def blamed(self, *place: str | int) -> Iterator[None]:
        """Give any error of the block this file and the line of `place`."""
        with self.document.blamed(), at(*self._root, *place):
            yield

    def _add(self, written: schema.Task, position: int) -> None:
        names = [name for key in _NAME_KEYS if (name := getattr(written, key))]
        if len(names) != 1:
            raise SpecError("a task needs 'name', or just one of 'root', 'export' and 'local'")
        name = names[0]
        _check_name(name)
        if name in self.tasks:
            first = (*self._root, "tasks", self.tasks[name].position)
            raise SpecError(f"duplicate task name {name!r}", first=first)
        self.tasks[name] = Task(
            f"{self.name}.{name}" if self.name else name, written, self, position
        )


def _check_name(name: str) -> None:
    """A name becomes a folder's."""
    if re.search(r"[/\\\x00-\x1f]|\A\.+\Z", name) or len(name.encode()) > _MAX_NAME_BYTES:
        raise SpecError(
            f"the name {name!r} must suit a folder: no slash, and at most {_MAX_NAME_BYTES} bytes"
        )


class Catalog:
    """Every package within reach. Libraries are read only if a name is found nowhere else."""

    def __init__(self, main: Package, libraries: Sequence[Path]) -> None:
        self._main = main
        self._library_paths = libraries
        self._opened = {Path(main.document.name).resolve(): main}
        self._imports: dict[Package, dict[str, Package]] = {}

    def find(self, name: str, user: Package) -> Task:
        """The task that a name means in the package `user`, or raise SpecError."""
        if name in user.tasks:
            return user.tasks[name]
        near = {user.name or "": user} | self._imported_by(user)
        task = _look_up(name, near) or _look_up(name, self._libraries)
        if task is None:
            raise self._unknown(name, user, near)
        if task.written.local and task.package is not user:
            raise SpecError(f"the task {name!r} is local to its package")
        return task

    def imported(self) -> list[Package]:
        """The main package and all that it imports, however indirectly."""
        packages = [self._main]
        for package in packages:
            packages += [new for new in self._imported_by(package).values() if new not in packages]
        return packages

    def _unknown(self, name: str, user: Package, near: dict[str, Package]) -> SpecError:
        packages = self._libraries | near
        known = [f"{prefix}.{task}" for prefix, p in packages.items() if prefix for task in p.tasks]
        error = unknown("task", name, [*user.tasks, *known])
        prefix = name.rpartition(".")[0]
        if prefix and prefix not in packages:
            error.cause += (
                f" (no package {prefix!r} is in 'imports' or in the setting 'task_libraries';"
                f" if it is DV Flow's, {dfm.ADVICE})"
            )
        return error

    def _imported_by(self, package: Package) -> dict[str, Package]:
        if package not in self._imports:
            self._imports[package] = {}
            for position, written in enumerate(package.written.imports):
                with package.blamed("imports", position):
                    name, imported = self._import(written, package.folder)
                    if self._imports[package].setdefault(name, imported) is not imported:
                        raise SpecError(f"two imports are named {name!r}; rename one with 'as'")
        return self._imports[package]

    def _import(self, written: Any, folder: Path) -> tuple[str, Package]:
        fields = written if isinstance(written, dict) else {"path": written}
        entry = conform(fields, schema.Import, "an import")
        wanted = entry.path or entry.name
        if not wanted:
            raise SpecError("an import needs 'path' or 'name'")
        path = folder / wanted
        files = [file for file in (path, *map(path.joinpath, _FLOW_FILES)) if os.path.isfile(file)]
        package = self._open(files[0]) if files else self._libraries.get(wanted)
        if package is None:
            raise dfm.differs(f"{wanted!r} is no task file in {folder}, and no task library")
        return entry.alias or package.name or "", package

    @cached_property
    def _libraries(self) -> dict[str, Package]:
        """Of two with one name, the later in the settings wins."""
        files: list[Path] = []
        for path in self._library_paths:
            if path.is_dir():
                inside = (
                    file for file in path.iterdir() if file.suffix in (".dv", ".yaml", ".yml")
                )
                files += sorted(file for file in inside if file.name != "torc.yaml")
            else:
                files.append(path)
        return {package.name or "": package for package in map(self._open, files)}

    def _open(self, path: Path) -> Package:
        resolved = path.resolve()
        if resolved not in self._opened:
            name = resolved.parent.name if path.name in _FLOW_FILES else path.stem
            self._opened[resolved] = Package(read_document(path), name)
        return self._opened[resolved]


def _look_up(name: str, packages: dict[str, Package]) -> Task | None:
    for prefix, package in packages.items():
        if name.startswith(f"{prefix}.") and (task := package.tasks.get(name[len(prefix) + 1 :])):
            return task
    return None
