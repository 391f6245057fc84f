"""`torc ping`."""

from torc.cli import context
from torc.cli.render.output import show_record
from torc.server import find_endpoint
from torc.server.checkup import probe
from torc.store.connection.health import product


def command() -> None:
    """Check that the broker answers, and lets you into the namespace. Exits 1 if not.

    Example:
        torc ping --access-file access.json
    """
    settings = context.settings()
    endpoint = find_endpoint(settings)
    milliseconds, info, _ = probe(endpoint, settings.namespace)
    record = {
        "status": "ok",
        "url": endpoint.display,
        "namespace": settings.namespace,
        "server": product(info),
        "round_trip_ms": round(milliseconds, 3),
    }
    show_record(record, f"{product(info)} at {endpoint.display} answers in {milliseconds:.1f} ms")
