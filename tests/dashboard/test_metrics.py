import json
import re
import shutil
import subprocess

import httpx
import pytest
import yaml

from tests.dashboard.serving import METRICS_TOKEN
from tests.redis_server import free_port
from tests.store.helpers import Player, create, job
from tests.support import ROOT, wait_until
from torc.model.attempts import Outcome

MONITORING = ROOT / "deploy/monitoring"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def player(store):
    store.limits.set("vcs", 3)
    odd = 'a"b\\c\nd'
    workflow = create(
        store,
        *(job(f"j{i}", cpus=1, memory=512) for i in range(5)),
        job("huge", cpus=64),
        job("w", labels=("gpu", "windows")),
        job("odd", labels=(odd,)),
    )
    Player(store, None, labels=("gpu",), gpus=2)
    player = Player(store, workflow, cpus=2, memory=4096)
    player.claim()
    return player


def test_an_empty_namespace_reads_zero_for_an_autoscaler(api):
    assert api.metrics()["torc_ready_jobs", ""] == 0


def test_gauges(api, player):
    found = api.metrics()
    expected = {
        ("torc_broker_up",): 1,
        ("torc_ready_jobs", ""): 4,
        ("torc_ready_jobs", "gpu,windows"): 1,
        ("torc_ready_jobs", 'a"b\\c\nd'): 1,
        ("torc_unserved_jobs", ""): 0,
        ("torc_unserved_jobs", "gpu,windows"): 1,
        ("torc_stranded_jobs", ""): 1,
        ("torc_jobs", "running"): 2,
        ("torc_workflows", "open"): 1,
        ("torc_runners", "", "busy"): 1,
        ("torc_runners", "gpu", "idle"): 1,
        ("torc_used_cpus", ""): 2,
        ("torc_used_memory_bytes", ""): 2**30,
        ("torc_offered_memory_bytes", ""): 2**32,
        ("torc_offered_gpus", "gpu"): 2,
        ("torc_limit_size", "vcs"): 3,
    }
    assert {key: found[key] for key in expected} == expected
    assert 0 < found["torc_oldest_ready_job_age_seconds", "gpu,windows"] < 60


def test_the_counter_never_falls(store, api, player):
    def finished():
        found = api.metrics()
        return [found["torc_jobs_finished_total", status] for status in ("completed", "failed")]

    assert finished() == [0, 0]
    player.finish("j0")
    player.finish("j1", outcome=Outcome.FAILED)
    wait_until(lambda: finished() == [1, 1])
    store.workflows.delete(1)
    wait_until(lambda: api.metrics()["torc_workflows", "open"] == 0)
    assert finished() == [1, 1]


def test_promtool_accepts_the_metrics(api, player):
    text = api.http.get("metrics").text
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_each_alert_fires_when_it_should_and_only_then():
    rules = ROOT / "tests/dashboard/alerts_test.yml"
    subprocess.run([program("promtool"), "test", "rules", rules], check=True)


def test_rules_panels_and_docs_name_only_real_metrics(api, player):
    served = {name for name, *_ in api.metrics()}
    for path in (MONITORING / "alerts.yml", MONITORING / "grafana/dashboards/torc.json"):
        assert set(re.findall(r"torc_\w+", path.read_text())) <= served
    assert set(re.findall(r"`(torc_\w+)", (ROOT / "docs/monitoring.md").read_text())) == served


@pytest.mark.slow
def test_prometheus_scrapes_it_and_runs_every_query_of_the_panels(address, player, tmp_path):
    config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "1s"
    (scrape,) = config["scrape_configs"]
    scrape["static_configs"] = [{"targets": [httpx.URL(address).netloc.decode()]}]
    scrape["authorization"]["credentials_file"] = str(tmp_path / "token")
    (tmp_path / "token").write_text(METRICS_TOKEN)
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(MONITORING / "alerts.yml", tmp_path)
    own = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def query(expression):
        try:
            reply = httpx.get(f"http://{own}/api/v1/query", params={"query": expression})
        except httpx.TransportError:
            return None
        return reply.is_success and reply.json()["data"]["result"]

    command = [program("prometheus"), *flags, f"--web.listen-address={own}"]
    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            (ready,) = wait_until(lambda: query('sum(torc_ready_jobs{labels=""})'), 60)
            assert ready["value"][1] == "4"
            panels = json.loads((MONITORING / "grafana/dashboards/torc.json").read_text())["panels"]
            for target in (target for panel in panels for target in panel["targets"]):
                expression = target["expr"].replace("$__rate_interval", "1m")
                wait_until(lambda: query(expression))  # noqa: B023
        finally:
            prometheus.kill()
