"""Picks out of the shared Lua modules only what one script can reach.

Redis keeps nothing between two runs of a script, so each run defines all its functions anew.

This relies on the modules' layout: a definition starts in the first column, and all its other lines
are indented, but for a closing `end` or `}`. A module that is named without a field is kept whole.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

_DEFINITION = re.compile(r"^(?!end\b|--)\w.*\n(?:(?:[ }].*|end\b.*)?\n)*", re.MULTILINE)
_DEFINED = re.compile(r"(?:local )?(?:function )?(\w+(?:, \w+)*)(?:\.(\w+))?")
_TEXT_OR_COMMENT = re.compile(r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|--.*""")
_USE = re.compile(r"(?<![\w.])([A-Za-z_]\w*+)(?:\.(\w+)|(?! = ))")

_Name = tuple[str, str]
"""A module, and one of its fields or, after a space, one of its locals."""


class Library:
    """Lua modules, each of which fills the table of its own name and keeps its locals to itself."""

    def __init__(self, modules: Mapping[str, str]) -> None:
        self._definitions = {name: _DEFINITION.findall(text) for name, text in modules.items()}
        self._places: dict[str, dict[str, list[int]]] = {}
        self._uses = cache(self._find_uses)  # A command links several scripts that share much.

    def link(self, opening: str, operation: str) -> str:
        """Put between the two texts the definitions that they use. Both may use any module."""
        kept = self._reached_from(opening + operation)
        tables, blocks = [], []
        for module, names in sorted(kept.items()):
            # Listing the fields sizes the table once, which is cheaper than letting it grow.
            fields = ", ".join(f"{name} = false" for name in sorted(names) if name[0] != " ")
            tables.append(f"local {module} = {{{fields}}}\n")
            places = {place for name in names for place in self._places_in(module)[name]}
            blocks += ["do\n", *(self._definitions[module][at] for at in sorted(places)), "end\n"]
        return "".join([*tables, opening, *blocks, operation])

    def _reached_from(self, text: str) -> dict[str, set[str]]:
        kept: dict[str, set[str]] = defaultdict(set)
        due = self._find_uses(text, "")
        while due:
            module, name = due.pop()
            if name not in kept[module]:
                kept[module].add(name)
                for place in self._places_in(module)[name]:
                    due += self._uses(self._definitions[module][place], module)
        return kept

    def _find_uses(self, text: str, module: str) -> list[_Name]:
        """The definitions that a text may use, if it stands in this module."""
        own = self._places_in(module) if module else {}
        uses = []
        for word, field in set(_USE.findall(_TEXT_OR_COMMENT.sub("", text).replace("..", " "))):
            if f" {word}" in own:
                uses.append((module, f" {word}"))
            elif word in self._definitions:
                known = self._places_in(word)
                fields = [field] if field else [name for name in known if name[0] != " "]
                uses += ((word, name) for name in fields if name in known)
        return uses

    def _places_in(self, module: str) -> dict[str, list[int]]:
        """For each name that a module defines, which of its definitions do so."""
        if module not in self._places:
            places = self._places[module] = {}
            for at, definition in enumerate(self._definitions[module]):
                defined = _DEFINED.match(definition)
                assert defined
                words, field = defined.groups()
                for name in [field] if words == module else [f" {x}" for x in words.split(", ")]:
                    places.setdefault(name, []).append(at)
        return self._places[module]
