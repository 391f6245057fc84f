"""Defines what this machine and the agent on a host say to each other.

The agent prints GREETING, and reads one request as a line of JSON. After `Run`, both use a `Link`.
"""

import msgspec

GREETING = b"torc agent, protocol 1\n"


class Run(msgspec.Struct, tag=True):
    """Asks for a runner."""

    folder: str
    """Takes its logs and work if it does not see the workflow's. Relative to the home folder."""
    namespace: str
    arguments: list[str]
    """Those of `torc run`."""
    silence_seconds: float


class SendLogs(msgspec.Struct, tag=True):
    """Asks for the logs in a runner's folder, as a compressed tar stream."""

    folder: str


class DeleteLogs(msgspec.Struct, tag=True):
    """Asks to remove the logs from a runner's folder."""

    folder: str


class Started(msgspec.Struct, tag=True):
    """Says by which host name and process id the broker will know the runner."""

    hostname: str
    pid: int


class Stop(msgspec.Struct, tag=True):
    """Asks the runner to hand its jobs back and leave, or with `force` has it killed."""

    force: bool


class Exited(msgspec.Struct, tag=True):
    """Says that the runner has ended."""

    code: int


Request = Run | SendLogs | DeleteLogs
Message = Started | Stop | Exited
