"""Where settings files are looked for, and how they are read."""

import os
import sys
from pathlib import Path
from typing import Any

import platformdirs

from torc.model.errors import InvalidInput
from torc.parsing.errors import SpecError
from torc.parsing.trees import TOO_DEEP
from torc.settings.layer import Layer

_NAMES = ("torc.yaml", "torc.yml", "torc.toml")
_ORIGINAL_NAME = "config.toml"
_LARGEST_FILE = 1024 * 1024


def folders() -> dict[str, Path]:
    """The folder of each layer that is searched, lowest first."""
    system = Path("/etc/torc")
    if sys.platform == "win32":
        system = platformdirs.site_config_path("torc", appauthor=False)
    return {
        "system": Path(os.environ.get("TORC_SYSTEM_CONFIG_DIR") or system),
        "user": platformdirs.user_config_path("torc", appauthor=False, roaming=True),
        "project": Path(),
    }


def find_file(layer: str, folder: Path) -> Path | None:
    names = _NAMES if layer == "project" else (*_NAMES, _ORIGINAL_NAME)
    found = [(folder / name).absolute() for name in names if os.path.isfile(folder / name)]
    if len(found) > 1:
        raise InvalidInput(f"both {found[0]} and {found[1]} hold settings; keep one of them")
    return found[0] if found else None


def read_file(path: Path) -> Layer:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InvalidInput(f"cannot read the settings file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path}: not UTF-8 text; save it as UTF-8") from None
    if len(text) > _LARGEST_FILE:
        raise InvalidInput(f"{path}: a settings file may be at most 1 MiB")
    try:
        values = _parse(text, path.suffix.lower())
    except SpecError as error:
        raise InvalidInput(f"{path}:{error.line}: {error.cause}") from None
    except RecursionError:
        raise InvalidInput(f"{path}: {TOO_DEEP}") from None
    except ValueError as error:
        raise InvalidInput(f"{path}: {error}{_unseen_cause(text)}") from None
    if not isinstance(values, dict | None):
        raise InvalidInput(f"{path}: a settings file must hold keys and values")
    return Layer(str(path), values or {}, path.parent, text)


def _parse(text: str, suffix: str) -> Any:
    if suffix == ".toml":
        import tomllib

        return tomllib.loads(text, parse_float=str)
    from torc.parsing import yaml_tree

    return yaml_tree.parse(text, lambda plain: None if plain in yaml_tree.NULLS else plain)


def _unseen_cause(text: str) -> str:
    """Text that is copied from a web page brings spaces that no editor shows as different."""
    for number, line in enumerate(text.split("\n"), 1):
        if "\N{NO-BREAK SPACE}" in line:
            return f"; line {number} has a no-break space, which does not count as a space"
    return ""
