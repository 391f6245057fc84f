"""The URL that a running job gets."""

import shutil
import socket
import threading
from pathlib import Path

import pytest

from tests.support import wait_until
from torc.client.client import Client
from torc.model.http_servers import DOCUMENT, HttpServer, HttpServers
from torc.services.access.servers import announcing
from torc.services.access.users import add_user
from torc.store import NAMESPACE

SAVE_URL = (
    'echo "${TORC_HTTP_URL-unset}" > $TORC_JOB_NAME.tmp; mv $TORC_JOB_NAME.tmp $TORC_JOB_NAME'
)


def test_it_is_good_for_its_own_workflow_while_the_attempt_lasts(site, store):
    other, [other_job] = site.alice.workflow("true")
    own, [own_job] = site.alice.workflow(f"{SAVE_URL}; until test -e go; do sleep 0.05; done")
    runner = threading.Thread(target=Client(store=store).run, args=[own])
    runner.start()
    try:
        wait_until(Path("j0").exists)
        url = Path("j0").read_text().strip()
        token = url.split("/")[4]
        assert url == site.url_with(token)
        job = site.caller(token)
        job("GET /ping")
        assert job(f"GET /jobs/{own_job}")["status"] == "running"
        job("POST /user_data", {"workflow_id": own, "name": "n", "data": 1})
        job("POST /user_data", {"workflow_id": other, "name": "n"}, 403)
        job("POST /workflows", {"name": "w", "user": "alice"}, 403)
        for request in (
            *(f"GET /jobs/{other_job}", f"GET /workflows/{other}/events/stream", "GET /workflows"),
            *(f"PUT /workflows/{other}/cancel", "PUT /limits/x", "GET /api/workflows"),
            "GET /metrics",
        ):
            job(request, code=403, total=1)
        site.caller(token[:-1])("GET /ping", code=401)
    finally:
        Path("go").touch()
        runner.join()
    job("GET /ping", code=401)


def test_a_viewer_cannot_take_it_from_the_jobs_output(site, store):
    command = f"echo error $TORC_HTTP_URL; {SAVE_URL}; until test -e go; do sleep 0.05; done; false"
    workflow, [job] = site.alice.workflow(command)
    viewer, client = site.caller(add_user(store, "wall", "viewer")[1]), Client(store=store)
    runner = threading.Thread(target=client.run, args=[workflow])
    runner.start()
    try:
        wait_until(Path("j0").exists)
        line = "error " + Path("j0").read_text()
        secret = line.split("/")[4].rpartition("_")[2]
        masked = line.replace(secret, "*" * len(secret))
        for offset in (0, *range(line.index("/t/"), line.index(secret) + 3)):
            part = viewer("GET /api/log", id=job, run=1, attempt=1, offset=offset)
            assert (part["text"], part["offset"]) == (masked[offset:], len(line))
    finally:
        Path("go").touch()
        runner.join()
    export = client.export_workflow(workflow, results=True, events=True)
    assert masked.strip().encode() in export and secret.encode() not in export


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_a_job_spawns_with_curl(site, store):
    request = '{"jobs": [{"name": "child", "command": "touch born"}]}'
    spawn = f"curl -sSf -d '{request}' $TORC_HTTP_URL/jobs/$TORC_JOB_ID/spawn_jobs"
    Client(store=store).run(site.alice.workflow(spawn)[0])
    assert Path("born").exists()


def test_there_is_none_without_a_server_that_the_job_can_reach(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TORC_HTTP_URL", "that of an outer job")

    def url_in_a_job():
        client = Client(store=store)
        client.run(client.create({"name": "w", "jobs": [{"name": "j", "command": SAVE_URL}]}))
        return Path("j").read_text().strip()

    with announcing(store, HttpServer("http://127.0.0.1:1", only_on=socket.gethostname())):
        assert url_in_a_job().startswith("http://127.0.0.1:1/t/job_1_")
        known = store.documents.get(NAMESPACE, DOCUMENT, HttpServers)
        assert known.url_on("another host", store.now()) is None
        assert known.url_on(socket.gethostname(), store.now() + 61) is None
    assert url_in_a_job() == "unset"
    assert store.documents.get(NAMESPACE, DOCUMENT, HttpServers) == HttpServers(known.key)
