"""Listens on channels, with a connection that is rebuilt when it breaks or stops answering."""

import time
from collections.abc import Sequence
from typing import Any

from torc.model.errors import BrokerUnavailable
from torc.store.connection.broker import Broker

_PING_SECONDS = 5.0
_RETRY_SECONDS = 0.5


class Subscription:
    """Receives the messages of some channels, for one thread.

    Messages can be lost, so each new connection begins with an empty one.
    """

    def __init__(self, broker: Broker, channels: Sequence[str]) -> None:
        self._broker = broker
        self.channels = channels
        self._subscribed: Sequence[str] = ()
        self._connection: Any = None
        self._heard_at = 0.0
        self._is_pinged = False

    def next(self, timeout: float) -> bytes | None:
        """The next message, or None after `timeout` seconds. Outages only make it wait."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                message = self._receive(max(deadline - time.monotonic(), 0))
            except BrokerUnavailable:
                self.close()
                message = None
                time.sleep(max(min(_RETRY_SECONDS, deadline - time.monotonic()), 0))
            if message is not None or time.monotonic() >= deadline:
                return message

    def close(self) -> None:
        """Drop the connection. `next` opens another."""
        connection, self._connection = self._connection, None
        if connection:
            connection.disconnect()

    def _receive(self, timeout: float) -> bytes | None:
        if self._connection is None or self._subscribed != self.channels:
            self._subscribe()
            return b""
        connection = self._connection
        with self._broker.pool.guarding(connection):
            quiet_in = self._heard_at + _PING_SECONDS - time.monotonic()
            if connection.can_read(max(min(timeout, quiet_in), 0)):
                kind, *_, content = connection.read_response()
                self._heard_at, self._is_pinged = time.monotonic(), False
                return content if kind == b"message" else None
            if quiet_in <= timeout:
                if self._is_pinged:
                    raise BrokerUnavailable("the subscription does not answer")
                connection.send_command("PING")
                self._heard_at, self._is_pinged = time.monotonic(), True
        return None

    def _subscribe(self) -> None:
        self.close()
        channels = self.channels
        connection: Any = self._broker.pool.connect()
        with self._broker.pool.guarding(connection):
            connection.send_command("SUBSCRIBE", *channels)
            for _ in channels:
                connection.read_response()
        self._connection, self._subscribed = connection, channels
        self._heard_at, self._is_pinged = time.monotonic(), False
