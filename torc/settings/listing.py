"""Lists every setting with its value and origin, fit to be shown."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from torc.settings.schema import Settings
from torc.util.nested import flattened

_HIDDEN = "(hidden)"


class Entry(NamedTuple):
    """One setting, by its dotted key."""

    key: str
    value: Any
    origin: str


def list_settings(settings: Settings, show_url: Callable[[str], str]) -> Iterator[Entry]:
    """Every setting, with secrets hidden. `show_url` takes the password out of a URL."""
    values = msgspec.to_builtins(settings, enc_hook=str)
    del values["_origins"], values["_config_file"]
    values["url"] = settings.url and show_url(settings.url)
    values["password"] = settings.password and _HIDDEN
    for webhook in values["supervisor"]["webhooks"]:
        # Chat services put the secret in the path.
        host = re.split(r"[/?#]", webhook["url"].partition("://")[2].rpartition("@")[2])[0]
        webhook["url"] = f"{webhook['url'].partition('://')[0]}://{host}/{_HIDDEN}"
    for key, value in flattened(values):
        yield Entry(key, value, settings.origin(key))
