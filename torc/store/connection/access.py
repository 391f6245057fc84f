"""Reads and writes access files, which hold all that a machine needs to reach one broker."""

import json
import os
from pathlib import Path

import msgspec

from torc.model.errors import BrokerError
from torc.util.replacing import write_private


class Access(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The content of an access file, secrets included."""

    url: str
    password: str = ""
    sentinel_password: str = ""
    ca_certificate: str = ""
    """PEM text. When given, no other authority is trusted."""
    server_name: str = ""
    """The name in the broker's certificate, where that is not the URL's host."""

    def __repr__(self) -> str:
        return "Access(...)"

    def encode(self) -> bytes:
        """Return the contents of an access file."""
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def read_access(path: Path) -> Access:
    """Read an access file, or raise BrokerError with the reason."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), Access)
    except OSError as error:
        raise BrokerError(f"cannot read the access file {path}: {error.strerror}") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise BrokerError(f"{path} is not a torc access file: {error}") from None


def keep_access(access: Access, folder: Path) -> Path:
    """Store `access` in a private file in `folder`, whose name says nothing about the password."""
    content = access.encode()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in folder.glob("*.json"):
            if path.read_bytes() == content:
                return path
        path = folder / f"{os.urandom(6).hex()}.json"
        write_private(path, content)
    except OSError as error:
        raise BrokerError(
            f"cannot keep the broker's password for jobs in {folder}: {error.strerror}; "
            "set TORC_HOME to a folder that you can write, or use an access file"
        ) from None
    return path
