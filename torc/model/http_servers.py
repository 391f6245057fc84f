"""Describes the HTTP servers of a namespace, and derives the tokens that jobs get for them."""

import hashlib
import re

from torc.model.value import Value

DOCUMENT = "http_servers"
API_PATH = "/torc-service/v1"
JOB_TOKEN_PREFIX = "job_"
USER_TOKEN_PREFIX = "torc_"
LONGEST_TOKEN_PATH = 100

_TOKEN_PATH = rf"(/t/(?:{JOB_TOKEN_PREFIX}\d+_|{USER_TOKEN_PREFIX}))([0-9a-f]+)".encode()


class HttpServer(Value, frozen=True):
    """A running `torc serve`."""

    url: str
    """Without a slash at its end."""
    only_on: str | None = None
    """The host whose jobs may use it, if it speaks plain HTTP."""
    expires_at: float = 0
    """By the broker's clock. The server moves this on for as long as it runs."""


class HttpServers(Value, frozen=True):
    """The servers of a namespace. Their `key` outlives them, so that a restart ends no token."""

    key: str
    servers: tuple[HttpServer, ...] = ()

    def url_on(self, hostname: str, now: float) -> str | None:
        """Return the URL of a server that the jobs on a host can use."""
        live = (each for each in self.servers if each.expires_at > now)
        return next((each.url for each in live if each.only_on in (None, hostname)), None)

    def job_token(self, job_id: int, claim_token: str) -> str:
        """Derive an attempt's token. It is stored nowhere, and ends with the attempt's claim."""
        text = f"{job_id} {claim_token}".encode()
        proof = hashlib.blake2s(text, key=bytes.fromhex(self.key), digest_size=20)
        return f"{JOB_TOKEN_PREFIX}{job_id}_{proof.hexdigest()}"


def without_tokens(output: bytes) -> bytes:
    """Replace the token of each URL in a job's output with as many stars, even if it is cut off."""
    return re.sub(_TOKEN_PATH, lambda found: found[1] + b"*" * len(found[2]), output)
