"""Defines a layer, which is one source of settings: a file, a variable or a flag."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

Key = tuple[str, ...]


class Layer(NamedTuple):
    """The values that one source gives, with what is needed to blame a line of it."""

    source: str
    """As the user would name it."""
    values: Mapping[str, Any]
    folder: Path | None = None
    text: str = ""

    def locate(self, key: Key) -> str:
        """The source, with the key's line where the text leaves no doubt: TOML keeps no lines."""
        code = re.sub(r"(?m)(^|[ \t])#.*", "", self.text)
        starts = [0]
        for part in key:
            written = re.compile(rf"(?<![\w-]){re.escape(part)}['\"]?[ \t]*[:=.\]]")
            starts = [match.start() for match in written.finditer(code, starts[0])]
            if not starts:
                break
        if len(starts) != 1:
            return self.source
        line = code.count("\n", 0, starts[0]) + 1
        return f"{self.source}:{line}"


def place(nested: dict[str, Any], key: Key, value: Any) -> None:
    """Set a value deep inside nested dictionaries."""
    for part in key[:-1]:
        nested = nested.setdefault(part, {})
    nested[key[-1]] = value
