"""TLS, the password and the access file."""

import json
import socket

import pytest
import trustme

from tests.redis_server import free_port
from tests.server.clients import ask, client, crash, one_line
from torc.model.errors import BrokerError, BrokerUnavailable, InvalidInput
from torc.server import ensure_listener
from torc.settings import load_settings


@pytest.fixture
def copy_access(server, tmp_path):
    """Turns the listener on. Returns a function that copies the access file, with changes."""
    server.start(listen="127.0.0.1")

    def copy(**changes):
        path = tmp_path / "copied.json"
        path.write_text(json.dumps(json.loads(server.folder.access_file.read_text()) | changes))
        return path

    return copy


def test_the_access_file_is_all_that_another_machine_needs(torc, server, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    started = torc("server", "start", "--listen", address)
    access = server.folder.access_file
    assert f"rediss://{address}" in started.stdout
    assert access.stat().st_mode & 0o777 == 0o600
    elsewhere = {"TORC_HOME": str(tmp_path / "elsewhere"), "TORC_ACCESS_FILE": str(access)}
    assert torc.json("ping", env=elsewhere)["url"] == f"rediss://{address}"
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"password": "hunter2"}, "refused the user name or password"),
        ({"password": ""}, "needs a password"),
        ({"ca_certificate": trustme.CA().cert_pem.bytes().decode()}, "is not trusted"),
        ({"ca_certificate": "nonsense"}, "cannot load the certificates"),
        ({"server_name": "other.invalid"}, "is not trusted"),
        ({"pasword": "hunter2"}, "unknown field `pasword`"),
    ],
    ids=["password", "no-password", "authority", "damaged", "name", "key"],
)
def test_a_wrong_access_file_gets_one_line(torc, copy_access, change, message):
    line = one_line(torc("ping", "--access-file", copy_access(**change), code=1))
    assert message in line
    assert "hunter2" not in line


def test_the_listener_takes_nothing_but_tls(server, copy_access):
    plain = server.status().listener.replace("rediss", "redis")
    with pytest.raises(BrokerError, match="rediss://"):
        ask(client(url=plain, password=server.folder.password.read_text()), "PING")


def test_tls_to_a_broker_without_it_gets_a_hint(brokers):
    url = f"rediss://{brokers.start().address}?socket_timeout=0.3"
    with pytest.raises(BrokerError, match="if it has no TLS"):
        ask(client(url=url), "PING")


def test_the_files_password_goes_to_no_other_broker(brokers, copy_access):
    other = brokers.start()
    assert ask(client(url=other.url, access_file=copy_access()), "PING") == b"PONG"
    assert "cmdstat_auth" not in other.client.info("commandstats")


def test_a_copied_access_file_outlasts_crashes_and_stops(server, copy_access):
    local, remote = client(), client(access_file=copy_access())
    ask(local, "PING")
    crash(server)
    ask(local, "PING")
    assert ask(remote, "PING") == b"PONG"
    server.stop()
    server.start()
    assert ask(remote, "PING") == b"PONG"


def test_no_listen_closes_it_for_good(server, torc, copy_access):
    remote = client(access_file=copy_access())
    assert torc.json("server", "start", "--no-listen")["listener"] is None
    with pytest.raises(BrokerUnavailable):
        ask(remote, "PING")
    server.stop()
    server.start()
    assert not server.folder.access_file.exists()


def test_removing_the_password_file_shuts_old_copies_out(server, copy_access):
    old = client(access_file=copy_access())
    server.stop()
    server.folder.password.unlink()
    server.start()
    with pytest.raises(BrokerError, match="refused the user name or password"):
        ask(old, "PING")
    assert ask(client(access_file=copy_access()), "PING") == b"PONG"


def test_a_port_in_use_is_named_and_the_listener_stays_where_it_was(server, copy_access):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(BrokerError, match=f"cannot listen at {address}: Address already"):
            server.start(listen=address)
    assert ask(client(access_file=copy_access()), "PING") == b"PONG"


@pytest.mark.parametrize("address", ["6380", "127.0.0.1:99999", "::1", "a b"])
def test_a_bad_address_starts_nothing(server, address):
    with pytest.raises(InvalidInput, match="cannot listen at"):
        server.start(listen=address)
    assert not server.status().running


def test_a_submission_turns_it_on_once_and_says_so(caplog):
    caplog.set_level("INFO", "torc")
    settings = load_settings(listen="127.0.0.1")
    listening = ensure_listener(settings)
    assert ensure_listener(settings) == listening
    assert listening.is_loopback
    assert caplog.text.count(f"now listens at {listening.url}") == 1
    assert ensure_listener(load_settings(url="redis://127.0.0.1:1")) is None
