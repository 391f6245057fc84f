"""A Redis that someone else runs: what torc refuses, warns of, and keeps secret."""

import re
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import redis
import trustme

from tests.redis_server import free_port
from tests.server.clients import ask, client, completed, gated_jobs, let_finish, one_line, started
from tests.support import ROOT, wait_until
from torc.model.errors import BrokerError
from torc.store.connection.health import check_broker
from torc.store.layout.keys import FORMAT_VERSION, Key, Keys

JOB = [{"name": "only", "command": "true"}]


def test_a_broker_that_evicts_is_refused_unless_the_url_accepts_it(brokers, torc):
    broker = brokers.start("maxmemory 100mb", "maxmemory-policy allkeys-lru")
    spec = torc.spec(JOB)
    assert "maxmemory-policy" in one_line(torc("create", spec, "--url", broker.url, code=1))
    assert broker.client.keys() == []
    torc("create", spec, "--url", f"{broker.url}?allow_eviction=true")


def test_no_job_state_can_expire_so_volatile_policies_take_none(brokers, torc):
    broker = brokers.start("maxmemory 100mb", "maxmemory-policy volatile-lru")
    torc.env = {"TORC_API_URL": broker.url}
    workflow = torc.create(JOB)
    broker("CONFIG", "SET", "maxmemory", 1)
    broker("CONFIG", "SET", "maxmemory", 0)
    torc("run", workflow)
    assert completed(torc, workflow) == 1


def test_a_broker_without_persistence_gets_a_warning(brokers, torc):
    broker = brokers.start("appendonly no")
    assert "set appendonly yes" in torc("create", torc.spec(JOB), "--url", broker.url).stderr


def test_a_broker_that_hides_its_settings_gets_a_warning(brokers, torc):
    broker = brokers.start("user default on nopass ~* &* +@all -config -info")
    assert "hides its maxmemory-policy" in torc("run", torc.spec(JOB), "--url", broker.url).stderr


def test_an_old_redis_is_refused():
    with pytest.raises(BrokerError, match=r"is Redis 6\.2\.7; torc needs Redis 7\.0"):
        check_broker({"redis_version": "6.2.7"})


def test_a_broker_that_wants_a_client_certificate(brokers):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("both.pem")
    own, trusted = Path("both.pem").absolute(), Path("ca.pem").absolute()
    files = [f"tls-cert-file {own}", f"tls-key-file {own}", f"tls-ca-cert-file {trusted}"]
    brokers.start(f"tls-port {port}", *files)
    url = f"rediss://127.0.0.1:{port}"
    with pytest.raises(BrokerError, match=r"is not trusted.*ssl_ca_certs"):
        ask(client(url=url), "PING")
    with pytest.raises(BrokerError):
        ask(client(url=f"{url}?ssl_ca_certs=ca.pem"), "PING")
    assert ask(client(url=f"{url}?ssl_ca_certs=ca.pem&ssl_certfile=both.pem"), "PING") == b"PONG"


def test_data_of_a_newer_torc_is_refused_and_left_untouched(brokers, torc):
    broker = brokers.start()
    torc.env = {"TORC_API_URL": broker.url}
    broker("HSET", Keys("default")(Key.META), "format", FORMAT_VERSION + 1, "server", "another")
    writes = broker.client.info()["rdb_changes_since_last_save"]
    assert "upgrade torc" in one_line(torc("run", torc.spec(JOB), code=1))
    assert "upgrade torc" in torc("doctor", code=1).stdout
    assert broker.client.info()["rdb_changes_since_last_save"] == writes


def documented_acl(namespace, password):
    page = (ROOT / "docs" / "broker.md").read_text()
    [line] = re.findall(r"^ACL SETUSER .*", page, re.MULTILINE)
    return line.replace("physics", namespace).replace("PASSWORD", password).split()


@pytest.mark.slow
def test_the_documented_acl_confines_a_user_to_a_namespace(brokers, torc):
    broker = brokers.start(password="admin")
    broker(*documented_acl("red", "hunter2"))
    admin = {"TORC_API_URL": broker.url, "TORC_PASSWORD": "admin", "TORC_NAMESPACE": "blue"}
    torc("create", torc.spec(JOB), env=admin)
    torc.env = {
        "TORC_API_URL": f"redis://red@{broker.address}",
        "TORC_PASSWORD": "hunter2",
        "TORC_NAMESPACE": "red",
    }

    assert torc.json("workflows", "list")["items"] == []
    workflow = torc.create([*JOB, {"name": "fails", "command": "false", "depends_on": ["only"]}])
    torc("run", workflow)
    assert completed(torc, workflow) == 1
    torc("doctor")
    torc("jobs", "list", workflow)
    torc("delete", workflow, "--no-prompts")
    assert broker("ACL", "LOG") == []

    refused = torc("workflows", "list", "--namespace", "blue", code=1)
    assert "does not let this user into this namespace" in one_line(refused)
    red = client(url=torc.env["TORC_API_URL"], password="hunter2", namespace="red")
    theirs = broker.client.keys("*blue*")[0]
    for words in [
        ("DEL", theirs),
        ("EVAL", "return redis.call('DEL', ARGV[1])", 0, theirs),
        ("PUBLISH", "torc:{blue}:wake", ""),
        ("SCAN", 0),
        ("KEYS", "*"),
        ("RANDOMKEY",),
        ("PUBSUB", "CHANNELS"),
        ("FLUSHALL",),
        ("CONFIG", "GET", "dir"),
    ]:
        with pytest.raises(redis.ResponseError, match=r"(?i)no permissions|can't access"):
            ask(red, *words)


@pytest.mark.parametrize("given_in", ["url", "variable", "listener"])
def test_the_password_shows_nowhere(brokers, server, torc, tmp_path, given_in):
    if given_in == "listener":
        server.start(listen="127.0.0.1")
        password = server.folder.password.read_text()
        torc.env = {"TORC_ACCESS_FILE": str(server.folder.access_file)}
    else:
        password = "hunter2"
        broker = brokers.start(password=password)
        torc.env = {"TORC_API_URL": broker.url, "TORC_PASSWORD": password}
        if given_in == "url":
            torc.env = {"TORC_API_URL": f"redis://:{password}@{broker.address}"}
    jobs = gated_jobs()[:1]
    jobs[0]["command"] = f"env; {torc.program} ping || exit; {jobs[0]['command']}"
    runner = torc.start("--log-level", "debug", "-f", "json", "run", torc.spec(jobs))
    wait_until(lambda: started(tmp_path))

    seen = []
    for process in psutil.Process(runner.pid).children(recursive=True):
        with suppress(psutil.Error):
            seen += process.cmdline()
    let_finish(tmp_path, "first")
    seen += runner.communicate()
    assert runner.returncode == 0
    files = [path for path in (tmp_path / "torc_output").rglob("*") if path.is_file()]
    seen += [path.read_text(errors="replace") for path in files]
    assert any("TORC_ACCESS_FILE=" in text for text in seen)
    assert not [text for text in seen if password in text]


@pytest.mark.slow
def test_the_supervisor_works_under_the_documented_acl(brokers, torc):
    pytest.importorskip("arq")
    broker = brokers.start()
    broker(*documented_acl("red", "hunter2"))
    torc.program += "-supervisor"
    torc.env = {"TORC_API_URL": f"redis://red:hunter2@{broker.address}", "TORC_NAMESPACE": "red"}
    torc.start(env={"TORC_SUPERVISOR__INTERVAL": "1"})
    wait_until(lambda: broker("ACL", "LOG") or broker("KEYS", "*arq:result:*"))
    assert broker("ACL", "LOG") == []


def test_a_failed_login_does_not_repeat_the_password(brokers, torc):
    url = f"redis://:hunter2@{brokers.start(password='right').address}"
    out, err = torc.start("--log-level", "debug", "ping", "--url", url).communicate()
    assert "other users can see a password in --url" in err
    assert "refused the user name or password" in err
    assert "hunter2" not in out + err
