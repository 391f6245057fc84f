"""Gathers the layers of settings, and refuses what a project's own file is not trusted with."""

import logging
import os
import stat
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from torc.model.errors import InvalidInput
from torc.settings.files import find_file, folders, read_file
from torc.settings.layer import Key, Layer, place
from torc.settings.merge import Merged
from torc.settings.original import translate
from torc.settings.schema import Settings

VARIABLES = {
    "TORC_API_URL": "url",
    "TORC_PASSWORD": "password",
    "TORC_ACCESS_FILE": "access_file",
    "TORC_NAMESPACE": "namespace",
    "TORC_HOME": "home",
    "TORC_LISTEN": "listen",
    "TORC_SERVER_PROGRAM": "server_program",
    "TORC_LOG_LEVEL": "log_level",
    "TORC_OUTPUT_DIR": "output_dir",
    "TORC_RUNNER": "runner.type",
}
# With these, even a command that only reads would start a program of the file's choosing.
_NEED_TRUST = {"home", "file_cache_dir", "server_program", "trusted_folders"}

log = logging.getLogger("torc")


def load_settings(
    config: str | Path | None = None, beneath: Mapping[str, Layer] | None = None, **flags: Any
) -> Settings:
    """Read every layer. A flag's name is a dotted key; one that is None was not given.

    `beneath` has another tool's settings, each by the name of the layer that it lies just under.
    """
    merged = Merged(Settings)
    named = config or os.environ.get("TORC_CONFIG")
    named_file = Path(named).expanduser().absolute() if named else None
    untrusted = None
    for name, folder in folders().items():
        if beneath and name in beneath:
            _add(merged, beneath[name])
        path = find_file(name, folder)
        if path is None or (named_file and path.resolve() == named_file.resolve()):
            continue
        if name == "project" and not _is_trusted(path, merged):
            untrusted = path
            _add_untrusted(merged, path)
        else:
            _add(merged, read_file(path))
    if named_file:
        _add(merged, read_file(named_file))
    _add(merged, *_environment_layers())
    _add(merged, *_flag_layers(flags))
    settings: Settings = msgspec.structs.replace(
        merged.convert(), _origins=merged.origins(), _config_file=str(named_file or "")
    )
    if untrusted:
        _keep_password_from(untrusted, settings)
    return settings


def _add(merged: Merged, *layers: Layer) -> set[Key]:
    keys = {key for layer in layers for part in translate(layer) for key in merged.add(part)}
    # An access file names a broker too, so it overrides the URL of a lower layer.
    if ("access_file",) in keys and ("url",) not in keys:
        merged.forget(("url",))
    return keys


def _is_trusted(path: Path, merged: Merged) -> bool:
    trusted = merged.values.get(("trusted_folders",), [])
    return any(path.parent.resolve().is_relative_to(top.resolve()) for top in trusted)


def _add_untrusted(merged: Merged, path: Path) -> None:
    """A project's file may have come with someone else's checkout, or been left in /tmp."""
    if sys.platform != "win32":
        anyone_may_write = path.parent.stat().st_mode & stat.S_IWOTH
        if anyone_may_write and path.lstat().st_uid not in (0, os.getuid()):
            log.warning("%s is ignored: another user put it in a folder that all can write", path)
            return
    if refused := sorted(_NEED_TRUST & {key[0] for key in _add(merged, read_file(path))}):
        raise _distrust(path, f"set {', '.join(refused)}")
    if str(path) == merged.origins().get("url") and merged.values["url",].startswith("embedded:"):
        raise _distrust(path, "choose the embedded server's home through url")


def _keep_password_from(project_file: Path, settings: Settings) -> None:
    names_broker = settings.origin("url" if settings.url else "access_file") == str(project_file)
    if names_broker and settings.password and settings.origin("password") != str(project_file):
        source = settings.origin("password")
        raise _distrust(project_file, f"choose the broker that gets the password from {source}")


def _distrust(path: Path, action: str) -> InvalidInput:
    return InvalidInput(
        f"{path}: a project's file may not {action}. If you trust it, name it with --config, or "
        f"list its folder under trusted_folders in {folders()['user'] / 'torc.yaml'}"
    )


def _environment_layers() -> Iterator[Layer]:
    for name, value in sorted(os.environ.items()):
        if value and name in VARIABLES:
            yield _single(name, VARIABLES[name].split("."), value)
        elif value and name.startswith("TORC_") and "__" in name:
            yield _single(name, name.removeprefix("TORC_").lower().split("__"), value)


def _flag_layers(flags: dict[str, Any]) -> Iterator[Layer]:
    for key, value in flags.items():
        if value is not None:
            yield _single("the command line", key.split("."), value)


def _single(source: str, key: list[str], value: Any) -> Layer:
    values: dict[str, Any] = {}
    place(values, tuple(key), value)
    return Layer(source, values)
