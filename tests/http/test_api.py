"""The form of requests and answers: pages, errors, limits and the event stream."""

import json
import random
from itertools import islice, product
from urllib.parse import quote

import httpx
import pytest

from tests.dashboard.serving import running
from tests.http.test_access import ANY_RECORD, SERVED, fill
from tests.http.tour import tour
from tests.redis_server import free_port
from torc.api import DefaultApi
from torc.client.client import Client
from torc.http.api import routes
from torc.http.api.operations import operations
from torc.http.app import make_app
from torc.services.jobs import paging
from torc.spec.job_spec import NewJob
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url


def test_the_same_calls_work_in_process(site, store):
    Client(store=store).run(site.alice.workflow("true")[0])
    tour(DefaultApi(store=store))


def test_pages_are_the_slices_of_the_whole_list(site, store, monkeypatch):
    monkeypatch.setattr(paging, "_JOBS_PER_PART", 4)
    client, api, chance = Client(store=store), DefaultApi(store=store), random.Random(1)
    jobs = [
        {
            "name": f"j{at}",
            "command": "false" if at in (7, 20) else "true",
            "depends_on": [f"j{each}" for each in chance.sample(range(at), min(at, at % 3))],
            "cancel_on_blocking_job_failure": False,
        }
        for at in range(23)
    ]
    w = client.create({"name": "w", "jobs": jobs})

    def compare():
        lists = [
            (api.list_jobs, {}, "id", [job.id for job in client.jobs(w)]),
            (api.list_results, {}, "id", [result.id for result in client.results(w)]),
            (api.list_events, {}, "timestamp", [round(e.time * 1000) for e in client.events(w)]),
            (
                api.list_job_dependencies,
                {},
                "depends_on_job_id",
                [b.id for _, b in client.dependencies(w)],
            ),
            *(
                (api.list_jobs, {"status": s}, "id", [job.id for job in client.jobs(w, status=s)])
                for s in ("ready", "completed")
            ),
        ]
        cuts = [(0, 100), (3, 6), (19, 5), (500, 1), (0, 0)]
        for (method, query, key, whole), (at, most), step in product(lists, cuts, (1, -1)):
            page = method(w, offset=at, limit=most, reverse_sort=step < 0, **query)
            assert [getattr(each, key) for each in page.items] == whole[::step][at : at + most]
            assert (page.total_count, page.has_more) == (len(whole), at + most < len(whole))

    compare()
    client.run(w)
    compare()
    client.delete_jobs([3, 4])
    compare()
    client.rerun(w)
    compare()
    client.run(w)
    compare()


def test_a_page_has_the_originals_fields(site):
    workflow, _ = site.alice.workflow("true", "true", "true")
    page = site.vera("GET /jobs", workflow_id=workflow, offset=1, limit=1)
    assert page.pop("items")[0]["name"] == "j1"
    assert page == {
        "count": 1,
        "offset": 1,
        "max_limit": 100_000,
        "total_count": 3,
        "has_more": True,
    }


@pytest.mark.parametrize(
    ("request_line", "content", "code", "words"),
    [
        ("GET /jobs/7", b"", 404, "there is no job 7"),
        ("GET /jobs", b"", 400, "in the URL, workflow_id: Field required"),
        (f"GET /jobs/{2**63}", b"", 400, "id: Input should be less than"),
        ("GET /workflows?limit=-1", b"", 422, "cannot be negative"),
        ("PATCH /jobs/1", b"", 405, "GET, PUT, DELETE"),
        ("POST /workflows", b"{", 400, "not valid JSON"),
        ("POST /workflows", b'{"name": "\xff"}', 400, "not valid JSON"),
        ("POST /workflows", b'{"name": "w"}', 422, "user: Field required"),
        ("POST /workflows", b" " * 1001, 413, "at most 1,000 bytes"),
        ("POST /workflows", iter([b" " * 600] * 2), 413, "at most 1,000 bytes"),
        ("GET /access_groups", b"", 501, "use `torc users`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(site, monkeypatch, request_line, content, code, words):
    monkeypatch.setattr(routes, "MAX_BODY_BYTES", 1000)
    verb, path = request_line.split()
    response = site.http.request(
        verb, site.api_url + path, content=content, headers=site.root.headers
    )
    assert response.status_code == code
    assert words in response.json()["error"]["message"]


def test_a_workflow_is_made_from_a_file_with_a_bom_and_has_not_completed(site):
    saved = '{"name": "w",\r\n"user": "alice"}'.encode("utf-8-sig")
    site.http.post(f"{site.api_url}/workflows", content=saved, headers=site.alice.headers)
    events = site.alice("GET /events", workflow_id=1)["items"]
    assert [each["data"]["type"] for each in events] == ["workflow_created"]


def test_what_is_left_out_says_so_and_is_not_in_the_document(site):
    document = site.vera("GET /openapi.json")
    described = {
        each["operationId"] for path in document["paths"].values() for each in path.values()
    }
    assert described == {"stream_events", *(each.name for each in SERVED)}
    for each in operations():
        if each.name not in described:
            site.root(f"{each.verb} {each.path}", code=501)


def test_what_is_ignored_gets_a_warning(site):
    workflow, _ = site.alice.workflow()
    job = {"workflow_id": workflow, "name": "j", "command": "true", "läbles\n": []}
    assert site.alice.send("POST /jobs", job, dry="1").headers.get_list("torc-warning") == [
        "there is no parameter 'dry', which is ignored",
        r"JobModel has no field 'l\xe4bles\\n', which is ignored",
    ]


def test_without_a_broker_it_answers_at_once():
    absent = Store(endpoint_from_url(f"redis://127.0.0.1:{free_port()}"))
    with running(make_app(Client(store=absent))) as url:
        assert httpx.get(f"{url}t/torc_0/torc-service/v1/ping").status_code == 503


def test_the_newer_operations_and_parameters(site):
    alice = site.alice
    workflow, jobs = alice.workflow("true", "true")
    actions = f"/workflows/{workflow}/actions"
    action = alice(f"POST {actions}", ANY_RECORD)["id"]
    changed = alice(f"PUT {actions}/{action}", {"commands": ["date"]})
    assert changed["action_config"] == {"commands": ["date"]}
    alice(f"PUT {actions}/{action}", {"comands": ["date"]}, 422)

    alice(
        f"PUT /jobs/{jobs[1]}", {"workflow_id": 1, "name": "j1", "command": "true", "labels": ["x"]}
    )
    [claimed] = alice(f"POST /workflows/{workflow}/claim_next_jobs", labels="x,y", limit=5)["jobs"]
    assert claimed["id"] == jobs[1]
    alice(f"DELETE {actions}/{action}", code=409)
    alice(f"POST /jobs/{jobs[1]}/complete_job/failed/1", ANY_RECORD)
    alice(f"DELETE {actions}/{action}")
    assert alice(f"GET {actions}") == []

    for dry_run, status in ((True, "failed"), (False, "uninitialized")):
        reset = alice("POST /workflows/1/reset_job_status", {"job_ids": jobs, "dry_run": dry_run})
        assert (reset["reset"], reset["skipped"][0]["job_id"]) == (jobs[1:], jobs[0])
        assert [each["status"] for each in alice("GET /jobs", workflow_id=1)["items"]] == [
            "ready",
            status,
        ]


def test_events_stream_as_they_happen_and_resume(site, store):
    workflow, jobs = site.alice.workflow("false")

    def stream(query="", **headers):
        url = f"{site.api_url}/workflows/{workflow}/events/stream{query}"
        return site.http.stream("GET", url, headers=site.vera.headers | headers)

    def messages(response):
        lines = (line.split(": ", 1)[1] for line in response.iter_lines() if line[:1].isalpha())
        return (
            (at, kind, json.loads(data)) for at, kind, data in zip(lines, lines, lines, strict=True)
        )

    with stream() as everything, stream("?level=error") as errors:
        assert everything.headers["content-type"].startswith("text/event-stream")
        Client(store=store).run(workflow)
        seen = list(islice(messages(everything), 5))
        assert [kind for _, kind, _ in seen] == [
            *("compute_node_started", "job_started", "job_failed", "workflow_completed"),
            "compute_node_stopped",
        ]
        with stream(**{"Last-Event-ID": seen[1][0]}) as resumed:
            assert next(messages(resumed)) == seen[2]
        failures = messages(errors)
        assert next(failures) == seen[2]
        site.alice(f"DELETE /workflows/{workflow}")
        assert list(failures) == []
    assert seen[2][2] | {"timestamp": 0} == {
        "workflow_id": workflow,
        "timestamp": 0,
        "event_type": "job_failed",
        "severity": "error",
        "data": {"job_id": jobs[0], "job_name": "j0", "status": "failed"},
    }


ODD_VALUES = [-1, 0, 2**31, 2**63 - 1, 10**400, 1e308, "", "\0", "-é\n{x}", None, [-1], [10**30]]
ODD_VALUES += [["\0"], {"\0": "\0"}, {"scheduler_id": 10**30}]


@pytest.mark.slow
def test_no_odd_value_in_a_sound_request_is_a_server_error(site):
    """Requests that are made up whole seldom get far, so this changes one value at a time."""
    ids, failed, done = fill(site), [], set()
    sound = ANY_RECORD | {"rules": '[{"exit_codes": [1]}]'}
    for each in (each for each in SERVED if each.verb != "DELETE"):
        path = {"id": ids.get(each.kind, 1), "status": "completed"}
        query = {"workflow_id": 1, "max_retries": 1, "total": 1}
        keys = [("nothing", True), *((key, False) for key in each.fields.model_fields)]
        keys += [(key, True) for key in getattr(each.types.get(each.body_name), "model_fields", ())]
        keys += [(key, True) for key in NewJob.__struct_fields__ if each.name == "create_job"]
        for (key, is_in_body), value in product(keys, ODD_VALUES):
            if not is_in_body and value not in (-1, 0, 2**63 - 1, "", "\0", "-é\n{x}"):
                continue
            body = sound | {"name": f"n{random.random()}", "jobs": [], "files": []} | {key: value}
            given = query | path | ({} if is_in_body else {key: value})
            parts = (given.get(p[1:-1], 1) if p[:1] == "{" else p for p in each.path.split("/"))
            line = f"{each.verb} {'/'.join(quote(str(part)) for part in parts)}"
            response = site.root.send(line, body if each.body_name else None, **given)
            if response.is_success:
                done.add(each.name)
            elif response.status_code >= 500:
                failed.append((each.name, key, str(value)[:30]))
    assert failed == []
    assert len(done) > 70
