"""Reads files and user data, the records that jobs read and write."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

from msgspec.structs import replace

from torc.model.graph import JobDetails
from torc.model.sizes import check_size
from torc.model.tokens import Token
from torc.model.workflow import File, UserData
from torc.parsing.errors import SpecError, unknown
from torc.parsing.scalars import as_json, compact_json
from torc.spec import schema
from torc.spec.blocks import Block
from torc.spec.fields import check_text
from torc.spec.job_spec import JobSpec
from torc.spec.names import Indexes, NameIndex, Sets

_TOKEN = re.compile(r"\$\{(files|user_data)\.(input|output)\.([^}]*)\}")


def has_tokens(text: str | None) -> bool:
    """Whether a text holds `${files.input.NAME}` or its like."""
    return text is not None and "${" in text and _TOKEN.search(text) is not None


def select(block: Block[JobSpec], index: NameIndex, keys: tuple[str, str]) -> list[Indexes]:
    """What each job of a block names in a list of names and a list of patterns."""
    if not block.uses(*keys):
        return [()] * block.size
    if block.uses(keys[1]):
        index.prepare(chain.from_iterable(block.column(keys[1])))
    return block.derive(partial(index.select, keys), *keys)


class Records:
    """The files and user data that one workflow's jobs can name, each list by index."""

    def __init__(
        self,
        files: list[File],
        user_data: list[UserData],
        indexes: dict[str, NameIndex],
        sets: Sets,
    ) -> None:
        self.files, self.user_data, self.indexes = files, user_data, indexes
        self.sets = sets
        self._written_data: dict[int, object] = {}
        """The data of a spec's records, by index, with its numbers as they were spelled."""

    @classmethod
    def of_blocks(
        cls,
        files: Sequence[Block[schema.File]],
        user_data: Sequence[Block[schema.UserData]],
        sets: Sets,
    ) -> Self:
        """Read these two sections of a spec."""
        indexes = {
            "files": NameIndex.of_blocks("file", files, sets),
            "user_data": NameIndex.of_blocks("user data", user_data, sets),
        }
        records = cls([], [], indexes, sets)
        for block in files:
            columns = map(block.column, ("name", "path", "st_mtime", "allow_unchanged"))
            records.files += block.each(map(_file, *columns))
        for entries in user_data:
            names, data, ephemeral = map(entries.column, ("name", "data", "is_ephemeral"))
            records._written_data.update(enumerate(data, len(records.user_data)))
            records.user_data += entries.each(map(_user_data, names, data, ephemeral))
        return records

    def with_paths(self, indexes: Indexes, paths: Iterable[str | os.PathLike[str]]) -> Indexes:
        """Add the files at these paths to `indexes`. A new path becomes a file of that name."""
        known, found = self._by_path, list(indexes)
        for path in map(os.path.normpath, paths):
            if path not in known:
                name = f"./{path}" if path in self.indexes["files"].index_of else path
                self.files.append(_file(name, path, None))
                known[path] = self.indexes["files"].add(name)
            found.append(known[path])
        return self.sets.of(found)

    @cached_property
    def _by_path(self) -> dict[str, int]:
        return {os.path.normpath(file.path): index for index, file in enumerate(self.files)}

    def fill_tokens(self, command: str, details: JobDetails) -> tuple[str, JobDetails]:
        """Replace each `${files.input.NAME}` and its like, and link the job to what it names."""
        links: dict[str, Any] = {}
        command, command_tokens = self._fill(command, details, links)
        if details.invocation_script:
            script, script_tokens = self._fill(details.invocation_script, details, links)
            links |= {"invocation_script": script, "script_tokens": script_tokens}
        return command, replace(details, command_tokens=command_tokens, **links)

    def _fill(
        self, text: str, details: JobDetails, links: dict[str, Any]
    ) -> tuple[str, tuple[Token, ...]]:
        """Returns the filled text, and those of its parts that can change. Adds to `links`."""
        filled, *pieces = _TOKEN.split(text)
        tokens = []
        for at in range(0, len(pieces), 4):
            section, direction, name, rest = pieces[at : at + 4]
            known, start = self.indexes[section], len(filled)
            if (index := known.index_of.get(name)) is None:
                raise unknown(known.kind, name, known.names, "command")
            key = f"{direction}_{section}"
            linked = links.get(key) or getattr(details, key)
            links[key] = self.sets.union([linked, (index,)]) if linked else (index,)
            if section == "files":
                filled += self.files[index].path
                tokens.append(Token(start, len(filled), "file", name))
            else:
                filled += self._text_of_user_data(index)
                # A name stays a name: the command uses it to get or set the value.
                if direction == "input" and self.user_data[index].data is not None:
                    tokens.append(Token(start, len(filled), "data", name))
            filled += rest
        return filled, tuple(tokens)

    def _text_of_user_data(self, index: int) -> str:
        """A record's data or, while it has none, the name by which a job can set or get it."""
        record = self.user_data[index]
        if record.data is not None:
            return compact_json(self._written_data.get(index, record.data))
        if record.name.isdecimal():
            raise SpecError(f"the name {record.name!r} would be taken for an id; add a letter")
        return record.name


def _file(name: str, path: str, st_mtime: float | None, allow_unchanged: bool = False) -> File:
    check_text(path, "path")
    return File(name, path, st_mtime, allow_unchanged)


def _user_data(name: str, data: object, is_ephemeral: bool) -> UserData:
    check_size(data, f"the data of {name!r}")
    return UserData(name, as_json(data), is_ephemeral)
