"""Defines the command `torc ping`."""

from torc.cli import context
from torc.cli.render.output import show_record
from torc.services.broker import ping


def command() -> None:
    """Check that the broker answers, and lets you into the namespace. Exits 1 if not.

    Example:
        torc ping --access-file access.json
    """
    settings = context.settings()
    address, product, milliseconds = ping(settings)
    record = {
        "status": "ok",
        "url": address,
        "namespace": settings.namespace,
        "server": product,
        "round_trip_ms": round(milliseconds, 3),
    }
    show_record(record, f"{product} at {address} answers in {milliseconds:.1f} ms")
