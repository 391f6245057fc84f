import json
import os

import pytest

from tests.server.clients import one_line
from torc.services.doctor.trial_job import check_job


def findings(torc, *flags, **options):
    return {item["check"]: item for item in torc.json("doctor", *flags, **options)["items"]}


def test_the_embedded_server_is_healthy(torc):
    found = findings(torc)
    for check in ("client", "shell", "broker", "version", "eviction", "persistence", "memory"):
        assert found[check]["status"] == "ok"


def test_each_fault_comes_with_its_remedy(torc, brokers, tmp_path):
    broker = brokers.start("appendonly no", "maxmemory 100mb", "maxmemory-policy allkeys-lru")
    access = tmp_path / "access.json"
    access.write_text(json.dumps({"url": broker.url}))
    access.chmod(0o644)
    (tmp_path / "torc.yaml").write_text("runner: {type: lsf}")
    found = findings(torc, "--access-file", access, env={"PATH": str(tmp_path)}, code=1)
    for check, status, remedy in [
        ("eviction", "error", "set it to noeviction"),
        ("persistence", "warning", "set appendonly yes"),
        ("access file", "warning", "chmod 600"),
        ("lsf", "error", "runner.lsf.bsub_cmd"),
        ("slurm", "ok", "not installed"),
        ("shell", "error", "install bash"),
    ]:
        assert (found[check]["status"], remedy in found[check]["detail"]) == (status, True)


def test_a_broker_that_is_down(torc, brokers):
    broker = brokers.start()
    broker.kill()
    assert "check that the broker runs" in torc("doctor", "--url", broker.url, code=1).stdout
    assert "Connection refused" in one_line(torc("ping", "--url", broker.url, code=1))


def test_bad_settings_are_a_finding(torc, tmp_path):
    (tmp_path / "torc.yaml").write_text("namspace: x")
    assert "did you mean 'namespace'" in findings(torc, code=1)["settings"]["detail"]


@pytest.mark.parametrize(
    ("startup", "status", "detail"),
    [
        ("true", "ok", "a test job ran"),
        ("echo broken; exit 3", "error", "exited with 3: broken"),
        ("exit 0", "error", "without running its command"),
    ],
)
def test_a_real_job_is_run(tmp_path, monkeypatch, startup, status, detail):
    (tmp_path / "startup").write_text(startup)
    monkeypatch.setenv("BASH_ENV", str(tmp_path / "startup"))
    finding = check_job(os.environ)
    assert finding.status == status
    assert detail in finding.detail
