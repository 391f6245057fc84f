"""A job does not complete on a broker that has forgotten what the job did to its workflow."""

import json

import pytest

from tests.redis_server import RedisServer
from tests.runner.jobs import wait_for
from tests.support import TIMEOUT, wait_until

RAN_TWICE = [("lost", -128, "changes_forgotten"), ("completed", 0, None)]
RAN_ONCE = RAN_TWICE[1:]


def spawns(name):
    request = {"jobs": [{"name": name, "command": f"echo {name} >> ran"}]}
    return f"echo '{json.dumps(request)}' | torc jobs spawn"


class Scene:
    """One job makes its `change` when it is told to, and another keeps the runner there."""

    def __init__(self, site, change, then="true", **top):
        self.site = site
        steps = ["echo >> began", wait_for("begin"), change, "echo >> changed", wait_for("go")]
        self.workflow = site.create([" && ".join([*steps, then]), wait_for("end")], **top)
        self.runner = site.start(self.workflow)
        site.await_lines("began")

    def change(self):
        self.site.touch("begin")
        self.site.await_lines("changed")

    def finish(self):
        """How each attempt of the first job ended."""
        self.site.touch("go")
        self.site.touch("end")
        self.runner.result(TIMEOUT)
        assert set(self.site.statuses(self.workflow)) == {"completed"}
        return [
            (result.outcome, result.measures.return_code, result.measures.cause)
            for result in self.site.results(self.workflow)
        ]


@pytest.mark.parametrize("had_completed", [False, True])
def test_a_forgotten_spawn_is_made_again(site, server, had_completed):
    scene = Scene(site, spawns("child"))
    with server.forgetting():
        scene.change()
        if had_completed:
            site.touch("go")
            wait_until(lambda: site.statuses(scene.workflow)[::2] == ["completed"] * 2)
    assert scene.finish() == RAN_TWICE
    assert [job.name for job in site.store.jobs.read(scene.workflow)] == ["j0", "j1", "child"]
    assert "child" in site.lines("ran")


def test_so_is_an_update_of_user_data(site, server):
    scene = Scene(site, "torc user-data update 1 --data 42", user_data=[{"name": "answer"}])
    with server.forgetting():
        scene.change()
    assert scene.finish() == RAN_TWICE
    assert site.store.user_data.get(1).value.data == 42


def test_a_job_cannot_build_on_a_forgotten_spawn(site, server):
    scene = Scene(site, spawns("first"), then=f"{spawns('second')} 2>> errors")
    with server.forgetting():
        scene.change()
    assert scene.finish() == RAN_TWICE
    assert sorted(site.lines("ran")) == ["first", "second"]
    [error] = site.lines("errors")
    assert "forgotten an earlier change" in error


def test_a_restart_that_forgets_nothing_repeats_nothing(site, server):
    scene = Scene(site, spawns("first"), then=spawns("second"))
    scene.change()
    with server.down():
        pass
    assert scene.finish() == RAN_ONCE


def test_changes_that_a_job_makes_side_by_side_all_count(site):
    adds = "for n in 1 2 3 4; do torc user-data create $TORC_WORKFLOW_ID -n d$n & done; wait"
    scene = Scene(site, f"({adds})")
    scene.change()
    assert scene.finish() == RAN_ONCE
    assert len(site.store.user_data.all(scene.workflow)) == 4


def test_a_change_to_a_namesake_on_another_broker_does_not_count(site, torc):
    with RedisServer() as other:
        torc.env["TORC_API_URL"] = other.url
        namesake = torc.create([{"name": "a", "command": "true"}])
        scene = Scene(site, f"torc --url {other.url} user-data create {namesake} -n there")
        scene.change()
        assert scene.workflow == namesake
        assert scene.finish() == RAN_ONCE
