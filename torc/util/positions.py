"""Packs a set of positions into a short text, and unpacks it again."""

import base64
import zlib
from collections.abc import Sequence
from itertools import compress


def pack_positions(positions: Sequence[int]) -> str:
    """Pack positions that are in ascending order."""
    flags = bytearray(positions[-1] + 1 if positions else 0)
    if len(flags) == len(positions):
        flags[:] = b"\1" * len(flags)
    else:
        for position in positions:
            flags[position] = 1
    return base64.b64encode(zlib.compress(flags, 1)).decode()


def unpack_positions(text: str, size: int) -> list[int]:
    """List the packed positions. Raises ValueError unless all are below `size`."""
    unpacker = zlib.decompressobj()
    try:
        flags = unpacker.decompress(base64.b64decode(text), size + 1)
    except zlib.error as error:
        raise ValueError(error) from None
    if len(flags) > size or not unpacker.eof:
        raise ValueError("the positions are out of range, or cut short")
    return list(compress(range(size), flags))
