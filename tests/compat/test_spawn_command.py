"""`torc jobs spawn`."""

import json

import pytest

from tests.store.helpers import create, job, statuses

STEP = """
generation=$(torc jobs spawn --show-state -f json | tee -a seen | grep -o '"generation": [0-9]*')
next=$((${generation##* } + 1))
if [ $next -le 2 ]; then jobs='{"name": "step'$next'", "command": "bash step.sh"}'; fi
echo '{"jobs": ['$jobs'], "state": '$next'0}' | torc jobs spawn
"""


@pytest.mark.slow
def test_a_shell_script_orchestrates(torc, store, tmp_path):
    (tmp_path / "step.sh").write_text(STEP)
    torc("run", torc.spec([{"name": "seed", "command": "bash step.sh"}]))
    assert list(statuses(store, 1)) == ["seed", "step1", "step2"]
    seen = json.loads(f"[{(tmp_path / 'seen').read_text().replace('}', '},').strip()[:-1]}]")
    assert [list(each.values()) for each in seen] == [
        ["seed", 0, None],
        ["seed", 1, 10],
        ["seed", 2, 20],
    ]
    assert store.user_data.all(1)[-1].value.data["state"] == 30


def test_it_reports_ids_and_replays(torc, store):
    create(store, job("seed"))
    request = '\ufeff{"jobs": [{"name": "a", "command": "b", "labels": ["x"], "priority": null}]}'
    answer = torc.json("jobs", "spawn", "--lineage", "L", input=request, env={"TORC_JOB_ID": "1"})
    assert answer == {"spawned_job_ids": [2], "iteration": 1, "is_replay": False}
    assert "Had already spawned 1 job(s)" in torc("jobs", "spawn", 1, input=request).stdout
    spawned = store.jobs.get(2)
    assert (spawned.profile.labels, spawned.details.lineage) == (("x",), "L")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"jobs": [\n{"name": "a", "command": "b", "label": []}]}', ":2: unknown key 'label'"),
        ('{"jobs": [{"name": "a"}]}', "needs 'command'"),
        ('{"jobs": [', "not valid JSON"),
        ("", "empty"),
    ],
)
def test_a_bad_request_is_explained(torc, store, text, cause):
    workflow = create(store, job("seed"))
    assert cause in torc("jobs", "spawn", 1, input=text, code=1).stderr
    assert list(statuses(store, workflow)) == ["seed"]
