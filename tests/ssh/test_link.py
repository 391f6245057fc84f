import os
import random
import socket
from contextlib import closing

import pytest
import redis

from tests.support import TIMEOUT
from torc.schedulers.ssh.link import Link, LinkLost
from torc.schedulers.ssh.messages import Exited


def pipe():
    reader, writer = os.pipe()
    return os.fdopen(reader, "rb"), os.fdopen(writer, "wb")


@pytest.fixture
def ends(store):
    (here_in, there_out), (there_in, here_out) = pipe(), pipe()
    with (
        closing(Link(here_in, here_out, TIMEOUT, store.broker.open_socket)) as here,
        closing(Link(there_in, there_out, TIMEOUT)) as there,
    ):
        yield here, there


def connect(link):
    client, forwarded = socket.socketpair()
    client.settimeout(TIMEOUT)
    link.forward(forwarded)
    return client


def test_a_client_that_does_not_read_holds_up_nobody_and_loses_nothing(ends):
    values = [random.Random(seed).randbytes(300_000) for seed in range(20)]
    pack = redis.Connection().pack_command
    with connect(ends[1]) as stalled, connect(ends[1]) as other, stalled.makefile("rb") as replies:
        stalled.sendall(b"".join(part for value in values for part in pack("ECHO", value)))
        other.sendall(b"PING\r\n")
        assert other.recv(100) == b"+PONG\r\n"
        expected = b"".join(b"$%d\r\n%s\r\n" % (len(value), value) for value in values)
        assert replies.read(len(expected)) == expected


def test_the_end_of_a_connection_or_of_the_link_is_passed_on(ends):
    here, there = ends
    with connect(there) as client, client.makefile("rb") as replies:
        client.sendall(b"QUIT\r\n")
        assert replies.read() == b"+OK\r\n"
    there.send(Exited(3))
    there.close()
    assert here.receive(TIMEOUT) == Exited(3)
    with pytest.raises(LinkLost, match="closed"):
        here.receive(TIMEOUT)
