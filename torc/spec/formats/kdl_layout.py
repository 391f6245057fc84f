"""Finds what the KDL parser does not tell: where each node stands, and how numbers are spelled."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from torc.parsing.errors import SpecError
from torc.parsing.trees import MAX_DEPTH, TOO_DEEP

_TOKEN = re.compile(
    r'''(?P<blank>[^\S\n]+ | //[^\n]* | \\[^\S\n]*(?://[^\n]*)?\n)
    | (?P<string>(?:r(?=")|r?(?P<hashes>\#+))".*?"(?(hashes)(?P=hashes))
        | """(?:[^\\]|\\.)*?""" | "(?:[^"\\]++|\\.)*+")
    | /\* | /- | [^\s{};"/\\=]+ | .''',
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_RESPELLED = re.compile(r"(\([^)]*\))?(?!(?:0|-?[1-9][0-9]*)\Z)([-+]?[0-9].*)")

NUMBER_MARK = "torc-number"


@dataclass
class Layout:
    """Where a node and its children stand in the text."""

    line: int
    start: int = 0
    end: int = 0
    """Where its name, arguments and properties end."""
    children: list["Layout"] = field(default_factory=list)
    respelled: list[re.Match[str]] = field(default_factory=list)
    """Of the root only: every number in the text that is not a plain integer."""


def read_layout(text: str) -> Layout:
    """The nodes that are not commented out. Raises SpecError for what is left open."""
    open_nodes = [Layout(1)]
    node: Layout | None = None
    is_dashed = False
    properties: set[str] = set()
    previous = ""
    for token, line, start in _tokens(text):
        if token == "{":
            if len(open_nodes) > MAX_DEPTH:
                raise SpecError(TOO_DEEP, line=line)
            if node is None:
                raise SpecError("not valid KDL: '{' must be on the line of its node", line=line)
            open_nodes.append(Layout(line) if previous == "/-" else node)
            node = None
        elif token == "}":
            if len(open_nodes) == 1:
                raise SpecError("not valid KDL: this '}' closes nothing", line=line)
            node = open_nodes.pop()
        elif token in ("\n", ";"):
            node = None
        elif node is None and token == "/-":
            is_dashed = True
        else:
            if node is None:
                node, properties = Layout(line, start), set()
                if not is_dashed:
                    open_nodes[-1].children.append(node)
                is_dashed = False
            if token == "/-":
                properties.clear()
            else:
                node.end = start + len(token)
            if token == "=":
                if previous in properties:
                    raise SpecError(f"{previous!r} is given twice", line=line)
                properties.add(previous)
            if (number := _RESPELLED.fullmatch(text, start, node.end)) and previous[-1:] != ")":
                open_nodes[0].respelled.append(number)
        previous = token
    if len(open_nodes) > 1:
        raise SpecError("not valid KDL: this '{' is never closed", line=open_nodes[-1].line)
    return open_nodes[0]


def mark_numbers(text: str, root: Layout) -> str:
    """Quote each number that the parser would respell, and annotate it with NUMBER_MARK."""
    pieces, done = [], 0
    for number in root.respelled:
        pieces += [text[done : number.start()], f'({NUMBER_MARK})"{number[2]}"']
        done = number.end()
    return "".join([*pieces, text[done:]])


def _tokens(text: str) -> Iterator[tuple[str, int, int]]:
    position, line = 0, 1
    while match := _TOKEN.match(text, position):
        token, end = match[0], match.end()
        if token == "/*":
            end = _end_of_comment(text, position, line)
        elif token == '"':
            raise SpecError("not valid KDL: a string is never closed", line=line)
        elif not match["blank"]:
            yield token, line, position
        line += text.count("\n", position, end)
        position = end


def _end_of_comment(text: str, start: int, line: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise SpecError("not valid KDL: a comment is never closed", line=line)
