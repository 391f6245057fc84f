"""Notices that the broker has restarted or failed over, and so may have lost its latest writes.

INFO names the Redis process, and the namespace stores the name that it last saw. Where INFO is
denied, a marker in the script cache stands in for it: Redis neither saves nor replicates that
cache. The namespace then stores a count of restarts, and each count has a marker of its own.
"""

from redis import exceptions
from redis.connection import AbstractConnection

from torc.store.connection.scripts import Script, evaluate
from torc.store.connection.sockets import call
from torc.store.layout.rows import encode


def notice_restart(
    connection: AbstractConnection, meta_key: str, server_id: str, stored: list[bytes] | None
) -> None:
    """Record a restart, if this connection reaches another process than the data last knew.

    `stored` has the namespace's `server` and `restarts`, and is None while it holds no data.
    """
    if server_id:
        if stored and stored[0] != server_id.encode():
            evaluate(connection, "restarted", meta_key, encode({"server": server_id}))
    elif not stored:
        call(connection, "EVAL", _marker(meta_key, 0).source, 1, meta_key)
    else:
        restarts = int(stored[1] or 0)
        try:
            call(connection, "EVALSHA", _marker(meta_key, restarts).sha, 1, meta_key)
        except exceptions.NoScriptError:
            # The marker first: a client that found the new count without it would count again.
            call(connection, "EVAL", _marker(meta_key, restarts + 1).source, 1, meta_key)
            evaluate(connection, "restarted", meta_key, encode({"restarts": restarts}))


def _marker(meta_key: str, restarts: int) -> Script:
    return Script.of(f"return '{meta_key} {restarts}'")
