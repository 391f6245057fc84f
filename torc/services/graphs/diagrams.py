"""Writes an outline as Mermaid or DOT. Names appear only inside quoted, escaped labels."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from torc.model.states import JobStatus
from torc.services.graphs.outline import Node, Outline
from torc.util.text import counted, printable

Counts = Sequence[Counter[JobStatus]]

# A node takes the colour of the first of these states that any of its jobs is in.
_FILLS = {
    JobStatus.FAILED: "#fbd5d5",
    JobStatus.TERMINATED: "#fbd5d5",
    JobStatus.PENDING_FAILED: "#fbd5d5",
    JobStatus.RUNNING: "#cfe0fd",
    JobStatus.READY: "#fdeab7",
    JobStatus.BLOCKED: "#eceef1",
    JobStatus.UNINITIALIZED: "#eceef1",
    JobStatus.CANCELED: "#d9d4e3",
    JobStatus.DISABLED: "#d9d4e3",
    JobStatus.COMPLETED: "#cdefd9",
}


def mermaid(outline: Outline, counts: Counts | None = None) -> Iterator[str]:
    """Write an outline as a Mermaid flowchart, coloured by `counts` if they are given."""
    yield "flowchart LR"
    for number, node in enumerate(outline.nodes):
        own = counts[number] if counts else None
        label = '"{}"'.format("<br>".join(map(_mermaid_text, _lines(node, own))))
        yield f"    n{number}[[{label}]]" if node.size > 1 else f"    n{number}[{label}]"
        if fill := _fill(own):
            yield f"    style n{number} fill:{fill},color:#111"
    yield from (f"    n{before} --> n{after}" for before, after in outline.edges)


def dot(outline: Outline, counts: Counts | None = None) -> Iterator[str]:
    """Write an outline as a Graphviz graph, coloured by `counts` if they are given."""
    yield f'digraph "{_dot_text(outline.name)}" {{'
    yield '    rankdir=LR; node [shape=box, style=filled, fillcolor=white, fontname="sans-serif"];'
    for number, node in enumerate(outline.nodes):
        own = counts[number] if counts else None
        traits = ['label="{}"'.format("\\n".join(map(_dot_text, _lines(node, own))))]
        if node.size > 1:
            traits.append("shape=box3d")
        if fill := _fill(own):
            traits.append(f'fillcolor="{fill}"')
        yield f"    n{number} [{', '.join(traits)}];"
    yield from (f"    n{before} -> n{after};" for before, after in outline.edges)
    yield "}"


def _lines(node: Node, counts: Counter[JobStatus] | None) -> Iterator[str]:
    yield node.name
    if node.labels:
        yield f"labels: {','.join(node.labels)}"
    if counts and node.size == 1:
        yield from counts
    elif counts:
        yield ", ".join(f"{counts[status]:,} {status}" for status in JobStatus if counts[status])
    elif node.size > 1:
        yield counted(node.size, "job")


def _fill(counts: Counter[JobStatus] | None) -> str | None:
    return next((fill for status, fill in _FILLS.items() if counts and counts[status]), None)


def _mermaid_text(text: str) -> str:
    """Mermaid reads HTML, Markdown, directives and icons in a label, but not in its entities."""
    plain = r"[^\W_]|(?<=[^\W_])_|[ ,.{}/=-]|: "
    return re.sub(f"({plain})|(.)", lambda m: m[1] or f"#{ord(m[2])};", printable(text))


def _dot_text(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
