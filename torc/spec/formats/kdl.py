"""Reads KDL 1 and 2. A node does not say whether it is a list or a map, so the schema does."""

from collections.abc import Iterator
from typing import Any

import ckdl
import msgspec

from torc.parsing.conform import Kind, fields_of, kind_of, unknown_key
from torc.parsing.errors import Place, SpecError
from torc.parsing.scalars import read_literal
from torc.parsing.trees import given_twice
from torc.spec.formats import json
from torc.spec.formats.kdl_layout import NUMBER_MARK, Layout, mark_numbers, read_layout
from torc.spec.schema import Spec

_OTHER_NAMES = {"depends_on_job": "depends_on", "depends_on_jobs": "depends_on"}
_ITEM = "-"


def parse(text: str) -> Any:
    """Read a text into a tree, or raise SpecError."""
    tree = _TreeBuilder(text).tree
    # An empty list has no nodes.
    return tree and tree | {"jobs": tree.get("jobs", [])}


def lines(text: str) -> Iterator[tuple[Place, int]]:
    """Every place in a text that parses, with its line."""
    return iter(_TreeBuilder(text).lines.items())


class _Node(msgspec.Struct):
    """A node, whose properties count as children."""

    name: str
    args: list[Any]
    children: list["_Node"]
    line: int


def _read_nodes(text: str) -> list[_Node]:
    layout = read_layout(text)
    for version in (2, 1):
        try:
            parsed = ckdl.parse(text, version=version)
            if layout.respelled:
                parsed = ckdl.parse(mark_numbers(text, layout), version=version)
            return _nodes(parsed.nodes, layout)
        except ckdl.ParseError:
            continue
    raise _syntax_error(text, layout)


def _nodes(parsed: list[Any], around: Layout) -> list[_Node]:
    nodes = []
    layouts = iter(around.children)
    for node in parsed:
        layout = next(layouts, around)
        properties = [
            _Node(name, [_bare(value)], [], layout.line) for name, value in node.properties.items()
        ]
        children = properties + _nodes(node.children, layout)
        nodes.append(_Node(node.name, list(map(_bare, node.args)), children, layout.line))
    return nodes


def _bare(value: Any) -> Any:
    if not isinstance(value, ckdl.Value):
        return value
    return read_literal(value.value) if value.type_annotation == NUMBER_MARK else value.value


def _syntax_error(text: str, root: Layout) -> SpecError:
    """The first node that fails, in the version that gets furthest."""

    def failure(layout: Layout, version: int) -> tuple[int, str] | None:
        for node in layout.children:
            try:
                ckdl.parse(text[node.start : node.end], version=version)
            except ckdl.ParseError as error:
                return node.line, f"not valid KDL {version}: {str(error).lower()}"
            if found := failure(node, version):
                return found
        return None

    failures = [found for version in (1, 2) if (found := failure(root, version))]
    line, cause = max(failures, default=(1, "not valid KDL"))
    return SpecError(cause, line=line)


class _TreeBuilder:
    """Builds a spec's tree from KDL nodes, guided by the schema, and notes their lines."""

    def __init__(self, text: str) -> None:
        self.lines: dict[Place, int] = {}
        self.tree = self._record(_Node("", [], _read_nodes(text), 1), Spec, ())

    def _value(self, node: _Node, annotation: Any, place: Place) -> Any:
        kind, inner = kind_of(annotation)
        if kind is Kind.RECORD:
            return self._record(node, inner, place)
        if not node.children and node.args:
            return node.args[0] if len(node.args) == 1 else node.args
        if node.args:
            raise SpecError(f"{node.name!r} takes values or a block, not both", line=node.line)
        if node.children and all(child.name == _ITEM for child in node.children):
            return [self._value(child, Any, (*place, n)) for n, child in enumerate(node.children)]
        mapping: dict[str, Any] = {}
        for child in node.children:
            self._set(mapping, child.name, child, Any, place)
        return mapping

    def _record(self, node: _Node, struct: Any, place: Place) -> dict[str, Any]:
        fields = fields_of(struct)
        record: dict[str, Any] = {}
        if len(node.args) > ("name" in fields):
            raise SpecError(f"{node.name!r} has too many values before its block", line=node.line)
        for child in [_Node("name", [name], [], node.line) for name in node.args] + node.children:
            key = _key_for(child, struct)
            kind, item = kind_of(fields[key])
            if kind is Kind.LIST:
                self.lines.setdefault((*place, key), child.line)
                self._extend(record.setdefault(key, []), child, key, item, (*place, key))
            else:
                self._set(record, key, child, fields[key], place)
        return record

    def _set(
        self, mapping: dict[str, Any], key: str, node: _Node, annotation: Any, around: Place
    ) -> None:
        place = (*around, key)
        if key in mapping:
            raise given_twice(key, self.lines[place], node.line)
        self.lines[place] = node.line
        value = self._value(node, annotation, place)
        if key == "data" and around[:1] == ("user_data",) and len(around) == 2:
            value = _embedded_json(value, node)
        mapping[key] = value

    def _extend(self, items: list[Any], node: _Node, key: str, item: Any, place: Place) -> None:
        kind, inner = kind_of(item)
        if kind is Kind.RECORD:
            # `jobs { job "a" {...} }` wraps entries, while `job "a" {...}` is one.
            names = {key, key.removesuffix("s"), key.removeprefix("slurm_")[:-1], _ITEM}
            is_wrapper = node.name == key and not node.args
            is_wrapper = is_wrapper and all(child.name in names for child in node.children)
            for entry in node.children if is_wrapper else [node]:
                self.lines[*place, len(items)] = entry.line
                items.append(self._record(entry, inner, (*place, len(items))))
            return
        for value in node.args:
            self.lines[*place, len(items)] = node.line
            items.append(value)
        for child in node.children:
            self.lines[*place, len(items)] = child.line
            value = self._value(child, Any, (*place, len(items), child.name))
            items.append(value if child.name == _ITEM else {child.name: value})


def _key_for(node: _Node, struct: Any) -> str:
    fields = fields_of(struct)
    name = _OTHER_NAMES.get(node.name, node.name)
    if name in fields:
        return name
    for plural in (f"{name}s", f"{name}es"):
        if plural in fields and kind_of(fields[plural])[0] is Kind.LIST:
            return plural
    raise SpecError(unknown_key(node.name, struct).cause, line=node.line)


def _embedded_json(value: Any, node: _Node) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return json.parse(value)
    except SpecError as error:
        raise SpecError(f"'data' holds JSON as text: {error.cause}", line=node.line) from None
