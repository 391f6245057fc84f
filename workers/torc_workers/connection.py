"""Lets arq use torc's own connections, and keeps its keys inside the namespace.

So the supervisor works with whatever torc does: the embedded server, an access file, Sentinel,
Cluster, and an ACL that allows one namespace.
"""

import asyncio
from collections.abc import Iterable
from typing import Any

import msgspec
from arq import ArqRedis
from redis.asyncio import Connection, ConnectionPool
from redis.exceptions import ResponseError

from torc.services.broker import RawAccess

QUEUE = "arq:queue"


def open_queue(access: RawAccess) -> ArqRedis:
    """Open arq's queue on torc's broker."""
    return ArqRedis(
        ConnectionPool(connection_class=_ThreadedConnection, access=access),
        job_serializer=serialize,
        job_deserializer=msgspec.json.decode,
        default_queue_name=QUEUE,
    )


def serialize(job: dict[str, Any]) -> bytes:
    """Encode an arq job as JSON, since arq's default is pickle, which runs code as it loads."""
    return msgspec.json.encode(job, enc_hook=str)


class _ThreadedConnection(Connection):
    """Presents one of torc's blocking connections as an asyncio one, by using it from threads."""

    def __init__(self, access: RawAccess, **options: Any) -> None:
        super().__init__(**options)
        self._access = access
        self._inner: Any = None

    @property
    def is_connected(self) -> bool:
        return self._inner is not None

    async def connect(self) -> None:
        if self._inner is None:
            self._inner = await asyncio.to_thread(self._access.connect)

    async def disconnect(self, *args: Any, **options: Any) -> None:
        inner, self._inner = self._inner, None
        if inner:
            inner.disconnect()

    async def can_read_destructive(self) -> bool:
        return False

    can_read = can_read_destructive

    def pack_command(self, *words: Any) -> list[bytes]:
        prefix = self._access.key_prefix
        is_key = [isinstance(word, str) and word.startswith("arq:") for word in words]
        return super().pack_command(
            *(prefix + word if mine else word for word, mine in zip(words, is_key, strict=True))
        )

    async def send_packed_command(
        self, command: bytes | str | Iterable[bytes], check_health: bool = True
    ) -> None:
        await self.connect()
        await self._blocking(self._inner.send_packed_command, command, False)

    async def read_response(self, *args: Any, **options: Any) -> Any:
        return await self._blocking(self._inner.read_response)

    async def _blocking(self, method: Any, *args: Any) -> Any:
        try:
            return await asyncio.to_thread(method, *args)
        except ResponseError:
            raise
        except BaseException:
            await self.disconnect()
            raise

    def repr_pieces(self) -> list[tuple[str, str]]:
        return [("url", self._access.address)]
