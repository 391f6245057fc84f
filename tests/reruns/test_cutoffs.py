"""Jobs stay completed when the jobs before them make the same outputs again."""

import pytest

from tests.reruns.helpers import CONDITIONAL, DOWNSTREAM, files, logged, put, ran, reasons, text
from tests.store.helpers import Player
from torc.store.layout.keys import Key

SPLIT = "test ! -e broken && cut -c1 in > left && cut -c2 in > right"


@pytest.fixture
def split(cli):
    """`split` writes two files, of which each has a reader, and jobs depend on it in every way."""
    put(cli, "in", "ab-")
    jobs = [
        logged("split", SPLIT, ["in"], ["left", "right"]),
        logged("of_left", "cp left copy", ["left"], ["copy"]),
        logged("of_right", reads=["right"]),
        logged("of_copy", reads=["copy"]),
        logged("after_left", depends_on=["of_left"]),
        logged("explicit", depends_on=["split"]),
        logged("both_ways", reads=["left"], depends_on=["split"]),
    ]
    cli("run", cli.spec(jobs, files=files("in", "left", "right", "copy")))
    ran(cli)


ALWAYS = ["both_ways", "explicit", "split"]
OF_LEFT = ["after_left", "of_copy", "of_left"]


@pytest.mark.parametrize(("edited", "also"), [("ab+", []), ("aX-", ["of_right"]), ("Xb-", OF_LEFT)])
def test_only_the_readers_of_outputs_that_differ_run(cli, store, split, edited, also):
    put(cli, "in", edited)
    assert reasons(cli, "rerun", 1) == {
        "split": "input in changed",
        **dict.fromkeys(["explicit", "both_ways"], DOWNSTREAM),
        **dict.fromkeys([*OF_LEFT, "of_right"], CONDITIONAL),
    }
    cli("rerun", 1)
    assert ran(cli) == sorted(ALWAYS + also)
    assert set(cli.statuses(1).values()) == {"completed"}
    assert cli.column("run_id", "results", "list", 1).count(2) == len(ALWAYS + also)
    assert len(cli.items("results", "list", 1)) == 7
    assert not store.broker.call("EXISTS", store.broker.key(Key.CUTOFFS, 1))


@pytest.mark.parametrize("damage", ["deleted", "edited"])
def test_a_damaged_output_is_restored_without_its_readers(cli, split, damage):
    (cli.cwd / "copy").unlink() if damage == "deleted" else put(cli, "copy", "by hand")
    cli("rerun", 1)
    assert (ran(cli), text(cli, "copy")) == (["after_left", "of_left"], "a")


def test_they_stay_completed_across_a_failure_unless_they_have_changed_since(cli, split):
    put(cli, "in", "ab+")
    put(cli, "broken", "")
    cli("rerun", 1, code=1)
    assert ran(cli) == ["split"]
    (cli.cwd / "broken").unlink()
    cli("jobs", "update", cli.job_id(1, "of_right"), "--command", "echo edited >> ran")
    cli("rerun", 1)
    assert ran(cli) == sorted([*ALWAYS, "edited"])


def test_a_waiting_job_whose_output_is_deleted_runs_after_all(cli, split):
    put(cli, "in", "ab+")
    cli("rerun", 1, "--no-run")
    (cli.cwd / "copy").unlink()
    cli("rerun", 1)
    assert ran(cli) == sorted([*ALWAYS, "after_left", "of_left"])


def test_a_result_without_digests_spares_nothing(cli, store, split):
    put(cli, "in", "ab+")
    cli("rerun", 1, "--no-run")
    player = Player(store, 1)
    player.claim()
    player.finish("split")
    assert cli.statuses(1)["of_right"] in ("ready", "running")


def test_init_spares_nothing(cli, split):
    cli("workflows", "init", 1)
    cli("run", 1)
    assert len(ran(cli)) == 7
