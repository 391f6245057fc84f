"""Finds and reads settings files."""

import os
import sys
from pathlib import Path
from typing import Any

import platformdirs

from torc.model.errors import InvalidInput
from torc.parsing.errors import SpecError
from torc.parsing.files import line_with, read_text
from torc.parsing.trees import TOO_DEEP
from torc.settings.layer import Layer

_NAMES = ("torc.yaml", "torc.yml", "torc.toml")
_ORIGINAL_NAME = "config.toml"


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
    """The settings file in a layer's folder, if it has one."""
    names = _NAMES if layer == "project" else (*_NAMES, _ORIGINAL_NAME)
    found = [(folder / name).absolute() for name in names if os.path.isfile(folder / name)]
    if len(found) > 1:
        raise InvalidInput(f"both {found[0]} and {found[1]} hold settings; keep one of them")
    return found[0] if found else None


def read_file(path: Path) -> Layer:
    """Read one settings file, as YAML unless its name ends in `.toml`."""
    text = read_text(path, max_mib=1)
    try:
        values = _parse(text, path.suffix.lower())
    except SpecError as error:
        raise InvalidInput(f"{path}:{error.line}: {error.cause}") from None
    except RecursionError:
        raise InvalidInput(f"{path}: {TOO_DEEP}") from None
    except ValueError as error:
        line = line_with(text, "\N{NO-BREAK SPACE}")
        hint = f"; line {line} has a no-break space, which does not count as one" if line else ""
        raise InvalidInput(f"{path}: {error}{hint}") from None
    if not isinstance(values, dict | None):
        raise InvalidInput(f"{path}: a settings file must hold keys and values")
    return Layer(str(path), values or {}, path.parent, text)


def _parse(text: str, suffix: str) -> Any:
    # Most commands run without a settings file, and so need neither parser.
    if suffix == ".toml":
        import tomllib

        return tomllib.loads(text, parse_float=str)
    from torc.parsing import yaml_tree

    return yaml_tree.parse(text, lambda plain: None if plain in yaml_tree.NULLS else plain)
