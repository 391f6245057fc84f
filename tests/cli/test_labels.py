"""What docs/labels.md promises, through the command line."""

import re
import shlex
from datetime import UTC, datetime, timedelta

import pytest

from tests.cli.jobs import gated, job
from tests.runner.jobs import needs
from tests.store.helpers import Player
from tests.support import ROOT, wait_until

BRIEFLY = ("--idle-timeout", "0.05")
WARNING = "⚠ 1 ready job(s) with labels 'gpu,windows' but no active runner has all of them"
LABEL_SETS = {
    "plain": [],
    "windows": ["windows"],
    "gpu": ["gpu"],
    "both": ["windows", "gpu"],
    "licence": ["license-server"],
    "licence_on_windows": ["license-server", "windows"],
    "capital": ["Windows"],
}


def completed(cli, workflow):
    return {name for name, status in cli.statuses(workflow).items() if status == "completed"}


def joined(cli, workflow, *flags):
    """A runner in another process, once it is registered."""
    before = len(cli.items("compute-nodes", "list", workflow))
    runner = cli.start("run", workflow, *flags)
    wait_until(lambda: len(cli.items("compute-nodes", "list", workflow)) > before)
    return runner


def outlasts_idle_timeout(cli, workflow, runner):
    """A later runner with a longer timeout comes and goes meanwhile."""
    cli("run", workflow, "--label", "bystander", "--idle-timeout", "0.3")
    return runner.poll() is None


@pytest.mark.parametrize(
    ("flags", "claimed"),
    [
        ([], {"plain"}),
        (["--label", "windows"], {"windows"}),
        (["--label", "windows,gpu"], {"windows", "gpu", "both"}),
        (["--label", "windows", "--label", "gpu"], {"windows", "gpu", "both"}),
        (["--label", "license-server"], {"licence"}),
    ],
)
def test_a_runner_claims_the_jobs_whose_every_label_it_has(cli, flags, claimed):
    workflow = cli.create([job(name, labels=labels) for name, labels in LABEL_SETS.items()])
    cli("run", workflow, *flags, *BRIEFLY)
    assert completed(cli, workflow) == claimed


def test_a_labeled_job_must_still_fit(cli):
    jobs = [job("fits", labels=["a"]), job("large", labels=["a"], resource_requirements="large")]
    workflow = cli.create(jobs, resource_requirements=[needs("large", num_cpus=8)])
    cli("run", workflow, "--label", "a", "--num-cpus", 2, *BRIEFLY)
    assert cli.statuses(workflow) == {"fits": "completed", "large": "ready"}


def test_priority_orders_jobs_across_label_sets(cli):
    jobs = [
        job(f"p{priority}", f"echo {priority} >> order", priority=priority, labels=labels)
        for priority, labels in ((1, ["a"]), (9, ["b"]), (5, ["a", "b"]), (7, ["a"]))
    ]
    cli("run", cli.spec(jobs), "--label", "a,b", "--max-parallel-jobs", 1)
    assert (cli.cwd / "order").read_text().split() == ["9", "7", "5", "1"]


def test_gpus_are_a_resource_and_not_a_label(cli):
    jobs = [job("train", resource_requirements="gpu")]
    workflow = cli.create(jobs, resource_requirements=[needs("gpu", num_gpus=1)])
    cli("run", workflow, "--label", "gpu", "--num-gpus", 1, *BRIEFLY)
    cli("run", workflow, "--num-gpus", 0, *BRIEFLY)
    assert not completed(cli, workflow)
    cli("run", workflow, "--num-gpus", 1)
    assert completed(cli, workflow) == {"train"}


@pytest.mark.parametrize("example", ["yaml/labeled_jobs.yaml", "kdl/labeled_jobs.kdl"])
def test_the_example_takes_three_kinds_of_runner(cli, example):
    workflow = cli.json("create", ROOT / "examples" / example)["workflow_id"]
    cli("run", workflow, *BRIEFLY)
    assert completed(cli, workflow) == {f"simulate_{case}" for case in (1, 2, 3, 4)}
    cli("run", workflow, "--label", "windows", *BRIEFLY)
    assert list(cli.statuses(workflow).values())[-2:] == ["completed", "ready"]
    cli("run", workflow, "--label", "windows,gpu")
    assert cli.json("status", workflow)["jobs_by_status"]["completed"] == 6


def test_the_guides_spec_is_valid(cli):
    spec = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/labels.md").read_text("utf-8"), re.S)[1]
    cli("create", "-", input=spec)
    assert cli.column("labels", "jobs", "list", 1)[-3:] == [["windows"], ["linux"], ["windows"]]


def test_an_idle_runner_leaves_after_the_workflows_timeout(cli):
    jobs = [job("first"), job("later", labels=["vm"], depends_on=["first"])]
    workflow = cli.create(jobs, compute_node_wait_for_new_jobs_seconds=1)
    left = cli.json("run", workflow, "--label", "vm")
    assert (left["reason"], left["duration_seconds"] >= 1) == ("idle", True)


@pytest.mark.parametrize(("own", "other"), [(["vm"], []), ([], ["vm"])])
def test_a_persistent_runner_stays_only_while_jobs_remain_for_it(cli, own, other):
    def flags(labels):
        return [f"--label={label}" for label in labels]

    jobs = [
        job("first", labels=other),
        job("mine", labels=own, depends_on=["first"]),
        job("stranded", labels=["nobody"]),
    ]
    workflow = cli.create(jobs)
    runner = joined(cli, workflow, *flags(own), "--persistent", *BRIEFLY)
    assert outlasts_idle_timeout(cli, workflow, runner)
    cli("run", workflow, *flags(other), *BRIEFLY)
    assert runner.wait(30) == 0
    assert completed(cli, workflow) == {"first", "mine"}


def test_a_persistent_runner_leaves_when_the_workflow_is_complete(cli):
    workflow = cli.create([job("only", labels=["vm"])], compute_node_wait_for_new_jobs_seconds=0)
    assert cli.json("run", workflow, "--label", "vm", "--persistent")["reason"] == "workflow_over"


def test_a_persistent_runner_leaves_when_the_workflow_is_canceled(cli):
    workflow = cli.create([job("first"), job("mine", labels=["vm"], depends_on=["first"])])
    runner = joined(cli, workflow, "--label", "vm", "--persistent")
    cli("cancel", workflow)
    assert runner.wait(30) == 0


@pytest.mark.parametrize("flag", ["--time-limit", "--end-time"])
def test_a_persistent_runner_leaves_at_its_end(cli, flag):
    workflow = cli.create([job("first"), job("mine", labels=["vm"], depends_on=["first"])])
    end = (datetime.now(UTC) + timedelta(seconds=1.5)).isoformat()
    value = "PT1S" if flag == "--time-limit" else end
    left = cli.json("run", workflow, "--label", "vm", "--persistent", flag, value)
    assert left["reason"] == "end_time"


def test_a_daemon_serves_workflows_that_come_later_and_covers_their_labels(cli):
    daemon = cli.start("run", "--label", "windows,gpu", "--persistent", "-j", 1)
    wait_until(lambda: cli.items("compute-nodes", "list"))
    workflow = cli.create([gated(name, labels=["windows"]) for name in "ab"])
    wait_until(lambda: "running" in cli.statuses(workflow).values())
    assert "unserved_ready_labels" not in cli.json("status", workflow)
    for name in "ab":
        (cli.cwd / f"{name}.go").touch()
    wait_until(lambda: completed(cli, workflow) == {"a", "b"})
    cli("delete", workflow, "--no-prompts")
    assert daemon.poll() is None


def test_compute_nodes_show_their_labels(cli):
    workflow = cli.create([job("stranded", labels=["nobody"])])
    cli("run", workflow, "--label", "windows,gpu", *BRIEFLY)
    cli("run", workflow, *BRIEFLY)
    assert cli.column("labels", "compute-nodes", "list", workflow) == [["gpu", "windows"], []]
    header, labeled, plain = cli("compute-nodes", "list", workflow).stdout.splitlines()
    column = slice(header.index("Labels"), header.index("CPUs"))
    assert (labeled[column].strip(), plain[column].strip()) == ("gpu,windows", "")


def test_status_warns_of_ready_jobs_that_no_active_runner_covers(cli, torc):
    jobs = [
        job("plain"),
        job("render", labels=["windows", "gpu"]),
        job("blocked", labels=["later"], depends_on=["render"]),
        job("vm_{i}", labels=["vm"], parameters={"i": "1:3"}),
    ]
    workflow = cli.create(jobs)
    assert WARNING in torc("status", workflow).stdout.splitlines()
    assert torc.json("status", workflow)["unserved_ready_labels"] == {"gpu,windows": 1, "vm": 3}


def test_labels_split_over_two_runners_strand_a_job(cli):
    workflow = cli.create([job("render", labels=["windows", "gpu"])])
    for label in ("windows", "gpu"):
        joined(cli, workflow, "--label", label)
    assert WARNING in cli("status", workflow).stdout
    assert cli.statuses(workflow) == {"render": "ready"}
    assert not cli.json("workflows", "is-complete", workflow)["is_complete"]


def test_only_an_active_runner_covers_labels_even_if_it_is_busy(cli):
    workflow = cli.create([gated(name, labels=["windows", "gpu"]) for name in "ab"])
    runner = joined(cli, workflow, "--label", "windows,gpu,more", "-j", 1)
    wait_until(lambda: "running" in cli.statuses(workflow).values())
    assert "⚠" not in cli("status", workflow).stdout
    runner.terminate()
    runner.wait(30)
    assert cli.json("status", workflow)["unserved_ready_labels"] == {"gpu,windows": 2}


def test_labels_are_stored_sorted_and_without_duplicates(cli):
    cli.create([job("a", labels=["windows", "gpu", "windows"])])
    assert cli.json("jobs", "get", 1)["labels"] == ["gpu", "windows"]
    assert "gpu,windows" in cli("jobs", "get", 1).stdout


def test_update_replaces_clears_or_keeps_the_whole_set(cli):
    cli.create([job("a", labels=["old"])])
    assert cli.json("jobs", "update", 1, "--label", "windows,gpu")["labels"] == ["gpu", "windows"]
    assert cli.json("jobs", "update", 1, "--priority", 3)["labels"] == ["gpu", "windows"]
    assert "labels" not in cli.json("jobs", "update", 1, "--clear-labels")
    cli.refuses("jobs", "update", 1, "--label", "a", "--clear-labels", code=2)


def test_a_relabeled_job_wakes_a_runner_of_its_new_set(cli):
    workflow = cli.create([job("a", labels=["windwos"])])
    runner = joined(cli, workflow, "--poll-interval", 600)
    cli("jobs", "update", 1, "--clear-labels")
    assert runner.wait(10) == 0
    assert completed(cli, workflow) == {"a"}


@pytest.mark.parametrize(
    ("label", "cause"), [("", "empty"), (" a", "whitespace"), ("a ", "whitespace"), ("a,", "")]
)
def test_a_bad_label_is_refused_everywhere(cli, label, cause):
    workflow = cli.create([job("a", labels=["kept"])])
    assert (cause or "comma") in cli.refuses("create", cli.spec([job("a", labels=[label])]))
    assert (cause or "empty") in cli.refuses("jobs", "update", 1, "--label", label)
    assert (cause or "empty") in cli.refuses("run", workflow, "--label", label)
    assert cli.json("jobs", "get", 1)["labels"] == ["kept"]


def test_a_job_cannot_have_both_labels_and_a_scheduler(cli):
    schedulers = [{"name": "short", "account": "lab"}]
    spec = cli.spec([job("a", labels=["vm"], scheduler="short")], slurm_schedulers=schedulers)
    assert "scheduler" in cli.refuses("create", spec)
    assert cli.items("workflows", "list") == []
    cli.create([job("a", scheduler="short")], slurm_schedulers=schedulers)
    assert "scheduler" in cli.refuses("jobs", "update", 1, "--label", "vm")


def test_parameters_expand_in_labels(cli):
    workflow = cli.create(
        [job("on_{os}", labels=["{os}"], parameters={"os": ["linux", "windows"]})]
    )
    assert cli.column("labels", "jobs", "list", workflow) == [["linux"], ["windows"]]
    assert cli.column("name", "jobs", "list", workflow, "--label", "linux") == ["on_linux"]


@pytest.mark.parametrize("labels", [["windwos"], []])
def test_the_advice_to_relabel_covers_blocked_jobs_too(cli, store, labels):
    jobs = [job("a", labels=labels), job("b", labels=labels, depends_on=["a"])]
    workflow = cli.create([*jobs, job("c", labels=["gpu", "windwos"])])
    Player(store, None, labels=("windows",))
    advice = re.search(r"`torc (jobs update .*?)`", cli.json("why", 1)["advice"])[1]
    words = shlex.split(advice.replace("LABELS", "windows"))
    cli(*words)
    found = [each["labels"] for each in cli.items("jobs", "list", workflow)]
    assert found == [["windows"], ["windows"], ["gpu", "windwos"]]
    assert "none of those jobs" in cli.refuses(*words)
