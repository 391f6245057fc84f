import pytest

from tests.support import Torc


@pytest.fixture
def torc(tmp_path):
    return Torc(tmp_path / "project")


def test_each_value_is_shown_with_its_origin(torc, write):
    path = write("project", "runner: {lsf: {queue: short}}")
    shown = torc.json("config", "show", env={"TORC_NAMESPACE": "team"})["items"]
    assert {"key": "runner.lsf.queue", "value": "short", "origin": str(path)} in shown
    assert {"key": "namespace", "value": "team", "origin": "TORC_NAMESPACE"} in shown
    assert {"key": "runner.pool.max_workers", "value": 16, "origin": "default"} in shown
    changed = torc.json("config", "show", "runner", "--changed")["items"]
    assert [item["key"] for item in changed] == ["runner.lsf.queue"]
    assert "did you mean 'namespace'" in torc("config", "show", "namspace", code=1).stderr


def test_secrets_are_hidden(torc, write):
    write(
        "user",
        """
        url: redis+sentinel://ann:hunter2@127.0.0.1/main?sentinel_password=hunter2
        password: hunter2
        supervisor: {webhooks: [{url: "https://bot:hunter2@127.0.0.1/hooks/hunter2"}]}
        """,
    )
    shown = torc("config", "show", "-f", "json")
    assert "hunter2" not in shown.stdout + shown.stderr
    assert "redis+sentinel://ann@127.0.0.1:26379/main" in shown.stdout
