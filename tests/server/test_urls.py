"""Broker URLs, and what other processes are told of them."""

from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.server.clients import ask, client
from torc.model.errors import BrokerError
from torc.store.connection.addresses import SCHEMES, parse_url
from torc.store.connection.endpoints import child_environment


@pytest.mark.parametrize(
    ("url", "shown", "password"),
    [
        ("redis://host", "redis://host:6379", None),
        (" REDIS://host:1/2\n", "redis://host:1?db=2", None),
        ("rediss://ann:p@s/s#1@[::1]:7", "rediss://ann@[::1]:7", "p@s/s#1"),
        ("redis://host?password=a%26b", "redis://host:6379", "a&b"),
        ("unix://:secret@/run/redis.sock", "unix:///run/redis.sock", "secret"),
        ("redis+sentinel://a,b:1/main", "redis+sentinel://a:26379,b:1/main", None),
        ("redis+cluster://a:1,b:2", "redis+cluster://a:1,b:2", None),
    ],
)
def test_a_url_is_shown_without_its_password(url, shown, password):
    address, passwords = parse_url(url)
    assert (str(address), passwords.get("password")) == (shown, password)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("http://localhost:8080/torc-service/v1", "do not speak HTTP"),
        ("localhost:6379", "must start with one of redis://"),
        ("redis://:hunter2", "bad host or port"),
        ("redis://:hunter2@host:65536", "bad host or port"),
        ("redis+sentinel://:hunter2@host", "ends with the primary's name"),
        ("redis://:hunter2@host?socket_timeot=1", "did you mean 'socket_timeout'"),
        ("redis://:hunter2@host/first", "bad option"),
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url, message):
    with pytest.raises(BrokerError, match=message) as caught:
        parse_url(url)
    assert "hunter2" not in str(caught.value)


@settings(derandomize=True)
@given(st.text(st.characters(codec="utf-8"), min_size=1))
def test_any_quoted_password_comes_back(password):
    assert parse_url(f"redis://:{quote(password, safe='')}@host")[1] == {"password": password}


@settings(derandomize=True, max_examples=300)
@given(st.sampled_from(SCHEMES), st.text("ab1:/@,?=&%[]. "))
def test_what_is_shown_names_the_same_broker(scheme, rest):
    with suppress(BrokerError):
        address, _ = parse_url(f"{scheme}://{rest}")
        try:
            assert parse_url(str(address)) == (address, {})
        except BrokerError as error:
            pytest.fail(str(error))


def test_a_child_reaches_the_broker_without_being_told_the_password(brokers, torc, caplog):
    broker = brokers.start(password="hunter2")
    inherited = {
        "TORC_API_URL": f"redis://:hunter2@{broker.address}",
        "REDIS_PASSWORD": "hunter2",
        "BACKUP_URL": "redis://:hunter2@127.0.0.1:1",
        "TORC_DASHBOARD_TOKEN": "token",
        "KEPT": "yes",
    }
    parent = client(url=inherited["TORC_API_URL"], namespace="team")
    assert ask(parent, "PING") == b"PONG"
    assert "--url" not in caplog.text
    child = child_environment(parent, inherited)
    assert child["KEPT"] == "yes"
    assert not [value for value in child.values() if "hunter2" in value or value == "token"]
    assert torc.json("ping", env=child)["namespace"] == "team"
