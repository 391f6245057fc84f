"""Reads the `[client]` tables of the original Torc's settings as ours."""

import logging
from collections.abc import Mapping
from typing import Any

from torc.model.errors import InvalidInput
from torc.settings.layer import Layer, place

_MOVED = {
    ("client", "api_url"): ("url",),
    ("client", "run", "output_dir"): ("output_dir",),
    ("client", "slurm", "strict_scheduler_match"): ("runner", "slurm", "strict_scheduler_match"),
}
_WITHOUT_EFFECT = {
    ("server",),
    ("dash",),
    ("client", "username"),
    ("client", "tls"),
    ("client", "offline"),
    ("client", "run", "poll_interval"),
    ("client", "run", "claim_backoff_max_secs"),
    ("client", "slurm", "poll_interval"),
    ("client", "slurm", "keep_submission_scripts"),
    ("client", "watch"),
    ("client", "hpc", "profile_overrides"),
}
_TABLES = {("client",), ("client", "run"), ("client", "slurm"), ("client", "hpc")}

log = logging.getLogger("torc")


def translate(layer: Layer) -> list[Layer]:
    """A layer's `client` tables under our names, then the rest of it."""
    theirs: dict[str, Any] = {}
    ours = dict(layer.values)
    ignored = []

    def visit(key: tuple[str, ...], value: Any) -> None:
        if key in _WITHOUT_EFFECT:
            ignored.append(".".join(key))
        elif key not in _TABLES:
            place(theirs, _MOVED.get(key, key[1:]), value)
        elif isinstance(value, Mapping):
            for name, item in value.items():
                visit((*key, name), item)
        elif value is not None:
            raise InvalidInput(f"{layer.source}: {'.'.join(key)} must hold keys and values")

    for table in ("client", "server", "dash"):
        if table in ours:
            visit((table,), ours.pop(table))
    if ignored:
        log.warning("%s: only the original Torc uses %s", layer.source, ", ".join(ignored))
    return [layer._replace(values=values) for values in (theirs, ours) if values]
