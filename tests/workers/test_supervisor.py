import asyncio
import gc
import json
import math
import os
import re
import subprocess
import sys
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import redis
from arq import Worker
from msgspec.structs import replace
from torc_workers.worker import supervise

from tests.cluster.conftest import scheduler  # noqa: F401
from tests.cluster.helpers import count, jobs
from tests.redis_server import RedisServer
from tests.server.brokers import Brokers
from tests.support import ROOT, TIMEOUT, wait_until
from torc.model.attempts import Offer
from torc.model.errors import BrokerUnavailable
from torc.model.resources import Capacity
from torc.model.states import JobStatus
from torc.services.supervision.notices import Notices
from torc.services.supervision.rounds import Rounds
from torc.settings.supervisor import SupervisorSettings, Webhook
from torc.spec import spec_from_data
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url

PROGRAM = Path(sys.executable).parent / "torc-supervisor"


@pytest.fixture
def receiver():
    """A webhook on loopback, which answers with its `codes` and then with 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            code = server.codes.pop(0) if server.codes else 200
            server.calls.append((body["event"], body["workflow_id"], code))
            server.bodies.append(body)
            self.send_response(code)
            self.end_headers()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.codes, server.bodies = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/secret-token"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def supervisor(torc):
    """Starts a replica, and returns the path of its log."""
    replicas = {}

    def start(**settings):
        config, log = torc.cwd / "supervisor.yaml", torc.cwd / f"replica{len(replicas)}.log"
        if not config.exists():
            config.write_text(json.dumps({"supervisor": {"interval": 1} | settings}))
        with log.open("w") as output:
            env = os.environ | torc.env | {"no_proxy": "127.0.0.1"}
            replicas[log] = subprocess.Popen([PROGRAM, "--config", config], env=env, stderr=output)
        return log

    yield start
    for process in replicas.values():
        process.terminate()
    for log, process in replicas.items():
        assert process.wait(30) == 0
        assert "Traceback" not in log.read_text() and "secret-token" not in log.read_text()


def create(store, ending=None, **fields):
    workflow_id = store.workflows.create(
        spec_from_data({"name": "w", "jobs": jobs(1, **fields)}).graph
    )
    if ending:
        store.jobs.end(workflow_id, [0], JobStatus(ending))
    return workflow_id


def begin_notifying(store, receiver):
    Notices(store, SupervisorSettings(webhooks=(Webhook(receiver.url),))).unsent()


def test_two_replicas_tell_each_thing_once_and_retry(store, supervisor, receiver, redis_url):
    create(store, "completed")
    begin_notifying(store, receiver)
    done, failed = create(store, "completed"), create(store, "failed")
    stranded = create(store, labels=["windows"])
    receiver.codes = [503]
    for _ in range(2):
        supervisor(webhooks=[{"url": receiver.url}], stranded_after=0)
    wait_until(lambda: len(receiver.calls) >= 4)
    last = create(store, "completed")
    wait_until(lambda: ("completed", last, 200) in receiver.calls)
    told = [call[:2] for call in receiver.calls if call[2] == 200]
    expected = [
        ("completed", done),
        ("failed", failed),
        ("stranded", stranded),
        ("completed", last),
    ]
    assert sorted(told) == sorted(expected)
    with redis.Redis.from_url(redis_url) as client:
        assert not client.keys("arq:*")


@pytest.mark.slow
def test_a_webhook_gets_only_its_events_and_only_so_many_tries(store, supervisor, receiver):
    begin_notifying(store, receiver)
    create(store, "completed")
    failed = create(store, "failed")
    receiver.codes = [500] * 9
    log = supervisor(webhooks=[{"url": receiver.url, "events": ["failed"], "max_tries": 2}])
    wait_until(lambda: "giving up" in log.read_text())
    assert receiver.calls == [("failed", failed, 500)] * 2


def test_a_stop_lets_a_finished_delivery_be_recorded(store, receiver, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    begin_notifying(store, receiver)
    create(store, "completed")
    settings = SupervisorSettings(interval=1, webhooks=(Webhook(receiver.url),))
    finish_job, recorded = Worker.finish_job, []

    async def stop_while_recording(worker, job_id, *args):
        if ":" not in job_id:  # A round's id has one.
            asyncio.get_running_loop().call_soon(main[0].cancel)
            await finish_job(worker, job_id, *args)
            recorded.append(job_id)
        else:
            await finish_job(worker, job_id, *args)

    async def run():
        main.append(asyncio.current_task())
        with suppress(asyncio.CancelledError):
            await supervise(store, settings)

    main = []
    monkeypatch.setattr(Worker, "finish_job", stop_while_recording)
    asyncio.run(asyncio.wait_for(run(), TIMEOUT))
    assert len(recorded) == len(receiver.calls) == 1


def test_a_stop_does_not_wait_for_a_round_that_waits_for_the_broker(monkeypatch):
    reap, gave_up = Rounds.reap, []

    async def run(server, store):
        main, loop = asyncio.current_task(), asyncio.get_running_loop()

        def reap_as_the_broker_dies(rounds):
            server.kill()
            loop.call_soon_threadsafe(main.cancel)
            with pytest.raises(BrokerUnavailable) as raised:
                reap(rounds)
            gave_up.append(raised.value)

        monkeypatch.setattr(Rounds, "reap", reap_as_the_broker_dies)
        with suppress(asyncio.CancelledError):
            await supervise(store, SupervisorSettings(interval=1))

    with RedisServer() as server, closing(Store(endpoint_from_url(server.url))) as store:
        store.broker.timeout = math.inf
        asyncio.run(run(server, store))
    assert gave_up


def test_a_stop_is_not_lost_behind_a_connection_error(store, monkeypatch):
    starts = []

    async def fail_while_stopping(worker):
        starts.append(worker)
        if starts[1:]:
            pytest.fail("it began again")
        asyncio.current_task().cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        raise redis.ConnectionError

    monkeypatch.setattr(Worker, "main", fail_while_stopping)
    monkeypatch.setattr("torc_workers.worker.RECONNECT_SECONDS", 0)
    asyncio.run(supervise(store, SupervisorSettings()))
    assert len(starts) == 1


@pytest.mark.parametrize(
    ("error", "is_shown"),
    [(redis.ConnectionError, False), (BrokerUnavailable, False), (ZeroDivisionError, True)],
)
def test_a_stray_task_shows_a_traceback_only_for_a_bug(store, monkeypatch, caplog, error, is_shown):
    async def fail():
        raise error("stray")

    async def leave_a_failed_task(worker):
        await asyncio.wait([asyncio.create_task(fail())])
        raise asyncio.CancelledError

    monkeypatch.setattr(Worker, "main", leave_a_failed_task)
    with suppress(asyncio.CancelledError):
        asyncio.run(supervise(store, SupervisorSettings()))
    gc.collect()
    assert (f"{error.__name__}: stray" in caplog.text) == is_shown


def test_labels_that_a_runner_covers_or_that_only_just_wait_give_no_notice(store, receiver):
    hooks = (Webhook(receiver.url),)
    create(store, labels=["windows"])
    assert not Notices(store, SupervisorSettings(webhooks=hooks, stranded_after=600)).unsent()
    notices = Notices(store, SupervisorSettings(webhooks=hooks, stranded_after=0))
    [notice] = notices.unsent()
    assert (notice.body["labels"], notice.body["ready"]) == (("windows",), 1)
    store.runners.join(Offer(Capacity(), labels=("gpu", "windows")))
    assert not notices.unsent()


def test_retention_spares_unfinished_recent_and_archived_workflows(store):
    old, archived, unfinished = create(store, "failed"), create(store, "completed"), create(store)
    store.workflows.update(archived, lambda settings: replace(settings, is_archived=True))
    for days in (None, 1):
        Rounds(store, SupervisorSettings(retention_days=days)).expire()
    assert store.workflows.ids() == [old, archived, unfinished]
    Rounds(store, SupervisorSettings(retention_days=1e-12)).expire()
    assert store.workflows.ids() == [archived, unfinished]


@pytest.mark.slow
def test_it_reaps_a_lost_runner_and_outlives_a_broker_restart(torc, supervisor):
    with RedisServer() as server:
        torc.env["TORC_API_URL"] = server.url
        store = Store(endpoint_from_url(server.url), torc.env["TORC_NAMESPACE"])
        log = supervisor()
        wait_until(lambda: "Supervising" in log.read_text())
        server.kill()
        wait_until(lambda: "Waiting for the broker" in log.read_text())
        server.start()
        create(store)
        session = store.runners.join(Offer(Capacity(), lease_seconds=1))
        wait_until(lambda: session.renew() == [] and session.exchange([]).claims)
        wait_until(lambda: count(store, "ready"))
        store.close()


@pytest.mark.slow
def test_it_follows_a_sentinel_failover_and_repeats_nothing(torc, supervisor, receiver):
    with Brokers() as brokers:
        primary, replica, url = brokers.sentinel()
        torc.env["TORC_API_URL"] = url
        store = Store(endpoint_from_url(url), torc.env["TORC_NAMESPACE"])
        begin_notifying(store, receiver)
        before = create(store, "completed")
        supervisor(webhooks=[{"url": receiver.url}])
        wait_until(lambda: replica.client.keys("*arq:result:*-*"))
        primary.kill()
        wait_until(lambda: replica.client.info()["role"] == "master")
        after = create(store, "failed")
        wait_until(lambda: len(receiver.calls) >= 2)
        assert receiver.calls == [("completed", before, 200), ("failed", after, 200)]
        store.close()


@pytest.mark.slow
def test_two_replicas_schedule_only_the_workflows_that_asked(torc, store, scheduler, supervisor):  # noqa: F811
    later = {"name": "later", "command": "true", "depends_on": ["job0"]}
    spec = torc.spec([*jobs(1, labels=["windows"]), later])
    torc("submit", spec)
    torc("submit", spec, "--auto-schedule")
    supervisor(), supervisor()
    for workflow_id in (1, 2):
        torc("run", workflow_id, "--label", "windows", "--idle-timeout", 0.1)
    wait_until(lambda: count(store, "completed", 2) == 2)
    assert (len(scheduler.jobs), count(store, "ready", 1)) == (1, 1)


@pytest.mark.slow
def test_it_needs_no_more_than_a_namespaces_acl(torc, store, supervisor, receiver, redis_url):
    [rule] = re.findall(r"^ACL SETUSER physics .*", (ROOT / "docs/broker.md").read_text(), re.M)
    with redis.Redis.from_url(redis_url) as client:
        client.execute_command(*rule.replace("physics", store.namespace).split())
    torc.env["TORC_API_URL"] = redis_url.replace("//", f"//{store.namespace}:PASSWORD@")
    begin_notifying(store, receiver)
    done = create(store, "completed")
    supervisor(webhooks=[{"url": receiver.url}])
    assert wait_until(lambda: receiver.calls) == [("completed", done, 200)]


def test_a_bad_setting_is_one_line(tmp_path):
    (tmp_path / "bad.yaml").write_text("supervisor: {webhooks: [{url: nonsense}]}")
    ended = subprocess.run(
        [PROGRAM, "--config", tmp_path / "bad.yaml"], capture_output=True, text=True
    )
    assert ended.returncode == 1 and ended.stderr.count("\n") == 1 and ":1: 'url'" in ended.stderr
