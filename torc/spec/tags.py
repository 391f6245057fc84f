"""Reads `tags`, of which only `std.ResourceTag` has a meaning."""

from collections.abc import Mapping, Sequence
from typing import Any

from torc.model.resources import ResourceTag
from torc.model.units import parse_memory, parse_tag_walltime
from torc.parsing.conform import conform
from torc.parsing.errors import SpecError, at
from torc.spec import schema

RESOURCE_TAG = "std.ResourceTag"


def resource_tag(tags: Sequence[Any], warnings: list[str]) -> ResourceTag | None:
    """The first resource tag, if there is one. Other tags get a warning."""
    found = []
    for position, tag in enumerate(tags):
        with at("tags", position):
            name, fields = split_tag(tag)
            if name == RESOURCE_TAG:
                with at(name):
                    found.append(_read(conform(fields or {}, schema.ResourceTag, RESOURCE_TAG)))
            elif name.casefold().rstrip("s").removeprefix("std.") == "resourcetag":
                raise SpecError(f"unknown tag {name!r}; did you mean {RESOURCE_TAG!r}?")
            else:
                warnings.append(f"the tag {name!r} has no effect; only {RESOURCE_TAG} has one")
    if len(found) > 1:
        warnings.append(f"only the first {RESOURCE_TAG} of a job or task counts")
    return found[0] if found else None


def split_tag(tag: Any) -> tuple[str, Any]:
    """Return the name of a tag's type, and its fields if it has any."""
    if isinstance(tag, str):
        return tag, None
    if isinstance(tag, Mapping) and len(tag) == 1:
        ((name, fields),) = tag.items()
        return str(name), fields
    raise SpecError("a tag is a type's name, or one such name with its fields indented below it")


def _read(tag: schema.ResourceTag) -> ResourceTag:
    with at("memory"):
        memory = None if tag.memory is None else parse_memory(tag.memory, "MB")
    with at("walltime"):
        walltime = None if tag.walltime is None else parse_tag_walltime(tag.walltime)
    return ResourceTag(tag.cores, memory, tag.queue, walltime, tag.resource_class)
