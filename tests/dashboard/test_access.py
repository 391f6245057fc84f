import re
import signal
import socket

import httpx
import pytest

from tests.dashboard.serving import METRICS_TOKEN, TOKEN, serve
from tests.redis_server import free_port
from tests.store.helpers import create, job
from torc.http.dashboard.app import ACTIONS, VIEWS
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_no_view_or_action_answers_without_the_token(store, address):
    workflow = create(store, job("a"))
    wrong = [{}, bearer("wrong"), bearer(METRICS_TOKEN), {"Cookie": f"token={TOKEN}"}]
    requests = [("GET", name) for name in VIEWS] + [("POST", name) for name in ACTIONS]
    with httpx.Client(base_url=address, params={"id": workflow, "token": TOKEN}) as http:
        codes = {
            http.request(method, f"api/{name}", json={"id": workflow}, headers=headers).status_code
            for method, name in requests
            for headers in wrong
        }
    assert codes == {401}
    assert not store.workflows.get(workflow).is_canceled


def test_metrics_take_either_token_and_health_none(address):
    with httpx.Client(base_url=address) as http:
        codes = [http.get("metrics", headers=bearer(t)).status_code for t in (TOKEN, METRICS_TOKEN)]
        assert codes == [200, 200]
        assert http.get("metrics").status_code == 401
        assert http.get("healthz", headers={"Host": "dashboard:8090"}).status_code == 200


def test_other_sites_get_no_permission_to_call_or_frame_it(api):
    asking = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "POST"}
    for response in (api.http.options("api/cancel", headers=asking), api.http.get("")):
        assert "access-control-allow-origin" not in response.headers
        assert "set-cookie" not in response.headers
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
    api.get("cancel", code=404, id=1)


@pytest.mark.parametrize(
    ("name", "fields", "code", "words"),
    [
        ("workflow", {"id": 9}, 404, "there is no workflow 9"),
        ("job", {"id": 10**40}, 404, "there is no job"),
        ("job", {}, 400, "`id`"),
        ("jobs", {"id": 1, "status": "done"}, 400, "'done'"),
        ("jobs", {"id": 1, "page": 0}, 400, "page"),
        ("timeline", {"id": 1, "start": "nan"}, 400, "start"),
    ],
)
def test_a_bad_request_names_its_cause(store, api, name, fields, code, words):
    create(store, job("a"))
    assert words in api.get(name, code, **fields)["error"]


def test_a_body_must_be_a_small_json_object(api):
    bodies = {b"[]": 400, b"{": 400, b'{"\xff": 1}': 400, b" " * 5_000_000: 413}
    assert {
        body: api.http.post("api/cancel", content=body).status_code for body in bodies
    } == bodies


def test_without_a_broker_it_stays_up_and_says_so():
    absent = Store(endpoint_from_url(f"redis://127.0.0.1:{free_port()}"))
    with serve(absent) as url, httpx.Client(base_url=url, headers=bearer(TOKEN)) as http:
        assert http.get("healthz").status_code == 200
        assert http.get("api/workflows").status_code == 503
        values = [line for line in http.get("metrics").text.splitlines() if line[0] != "#"]
        assert values == ["torc_broker_up 0.0"]


def test_the_printed_link_is_on_loopback_and_carries_the_token(torc):
    process = torc.start("dashboard", "--port", 0)
    line = process.stdout.readline()
    url, token = re.fullmatch(
        r"Dashboard: (http://127\.0\.0\.1:\d+/)#token=(.{32})\n", line
    ).groups()
    assert httpx.get(f"{url}api/workflows", headers=bearer(token), timeout=30).json()["total"] == 0
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30) == ("", "")
    assert process.returncode == 0


def test_a_given_token_is_not_printed(torc):
    process = torc.start("dashboard", "--port", 0, env={"TORC_DASHBOARD_TOKEN": TOKEN})
    line = process.stdout.readline()
    assert TOKEN not in line
    assert httpx.get(f"{line.split()[1]}metrics", headers=bearer(TOKEN), timeout=30).is_success


def test_a_short_token_and_a_taken_port_are_refused(torc):
    assert "at least 8" in torc("dashboard", env={"TORC_DASHBOARD_TOKEN": "abc"}, code=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "already in use" in torc("dashboard", "--port", taken.getsockname()[1], code=1).stderr
        )
