"""Turns redis-py's errors into torc's, which name the cause and say whether to try again."""

import ssl

from redis import exceptions

from torc.model.errors import BrokerError, BrokerUnavailable
from torc.store.connection.addresses import Address

_TRANSIENT_REPLIES = (
    *("BUSY", "UNBLOCKED", "MISCONF", "NOREPLICAS"),
    *("CLUSTERDOWN", "TRYAGAIN", "MASTERDOWN", "MOVED", "ASK"),
)
# Newer redis-py versions raise these in place of a reply that starts with such a word.
_TRANSIENT_ERRORS = (
    exceptions.ClusterDownError,
    exceptions.TryAgainError,
    exceptions.AskError,
    exceptions.ReadOnlyError,
    exceptions.ConnectionError,
    exceptions.TimeoutError,
)


class BrokerBusy(BrokerUnavailable):
    """The broker is loading its data or running a long script, and will answer afterwards."""


class BrokerFull(BrokerUnavailable):
    """The broker is out of memory or disk, which seldom passes while a command would wait."""


def command_error(error: exceptions.RedisError, url: str) -> BrokerError:
    """Explains the failure of a command in one line, typed by whether trying again may help."""
    broker, text = f"the broker at {url}", str(error)
    if isinstance(error, exceptions.OutOfMemoryError) or text.startswith("OOM"):
        return BrokerFull(
            f"{broker} is out of memory; delete old workflows, or raise its maxmemory"
        )
    if text.startswith("MISCONF"):
        return BrokerFull(f"{broker} cannot write to its disk: {text}")
    if _is_transient(error):
        return BrokerUnavailable(f"{broker} is not answering: {text}")
    return BrokerError(f"{broker} refused a command: {text}")


def connection_error(
    error: exceptions.RedisError, address: Address, has_password: bool
) -> BrokerError:
    """Explains a failure to connect in one line, typed by whether trying again may help."""
    broker = f"the broker at {address}"
    cause = error.__cause__ or error.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return BrokerError(
            f"the certificate of {broker} is not trusted ({cause.verify_message}); copy its "
            "access file again, or name its authority with ?ssl_ca_certs=FILE"
        )
    if isinstance(cause, ssl.SSLError) and "CERTIFICATE" in str(cause):
        return BrokerError(
            f"{broker} wants a client certificate that it trusts; add "
            "?ssl_certfile=FILE&ssl_keyfile=FILE to the URL"
        )
    if isinstance(error, exceptions.AuthenticationError):
        if "without any password" in str(error):
            return BrokerError(f"{broker} has no password, but one was given")
        if has_password:
            return BrokerError(f"{broker} refused the user name or password")
        return BrokerError(f"{broker} needs a password: set TORC_PASSWORD or TORC_ACCESS_FILE")
    if isinstance(error, exceptions.NoPermissionError):
        return BrokerError(f"{broker} does not let this user into this namespace; see --namespace")
    if isinstance(error, exceptions.BusyLoadingError):
        return BrokerBusy(f"{broker} is loading its data")
    if str(error).startswith("BUSY"):
        return BrokerBusy(f"{broker} is busy with a long script")
    if isinstance(error, exceptions.InvalidResponse):
        return BrokerError(f"{address} answers, but not as a Redis server")
    if _is_transient(error):
        reason = cause.strerror if isinstance(cause, OSError) and cause.strerror else error
        return BrokerUnavailable(f"cannot reach {broker}: {reason}{_tls_hint(cause, address)}")
    return BrokerError(f"{broker} refused the connection: {error}")


def _tls_hint(cause: BaseException | None, address: Address) -> str:
    """Suggests the other scheme, since neither side of a TLS mismatch is told of it."""
    if address.tls and "handshake" in str(cause):
        return "; if it has no TLS, use redis://"
    if address.nodes and not address.tls and isinstance(cause, ConnectionResetError):
        return "; if it expects TLS, use rediss://"
    return ""


def _is_transient(error: exceptions.RedisError) -> bool:
    """Whether the same command may succeed later, perhaps on a new connection."""
    return isinstance(error, _TRANSIENT_ERRORS) or str(error).startswith(_TRANSIENT_REPLIES)
