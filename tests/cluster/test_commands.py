"""The commands, with stand-ins for Slurm that really start the runners."""

import json
from itertools import pairwise

import pytest

from tests.cluster.helpers import (
    WHOLE_NODE,
    configure,
    count,
    finished,
    jobs,
    node_jobs,
    scheduled,
    states,
    tagged,
    until,
)
from tests.support import wait_until
from torc import Client
from torc.autoscale.allocations.ledger import read_ledger

pytestmark = pytest.mark.slow


def test_a_spec_without_schedulers_is_planned_and_run(torc, scheduler, store):
    submitted = torc("submit", torc.spec(jobs(3, "echo $SLURM_JOB_ID >> seen")))
    assert "probably cannot reach" in submitted.stderr
    assert "3 completed" in torc("watch", 1).stdout
    assert (torc.cwd / "seen").read_text().split() == ["101"] * 3
    [runner] = store.runners.of(1)
    assert (runner.offer.labels, runner.offer.capacity.num_cpus) == ((), 3)
    [row] = torc.json("scheduled-compute-nodes", "list", 1)["items"]
    assert (row["scheduler_id"], row["status"], row["queue"]) == ("101", "complete", "batch")


def test_dry_run_shows_the_script_that_is_then_submitted(torc, scheduler, store):
    scheduler.behave(hold=True)
    spec = torc.spec(jobs(2), **scheduled(qos="high", action={"num_allocations": 2}))
    assert "sbatch " in torc("submit", spec, "--dry-run").stdout
    assert not store.workflows.ids()
    torc.create(jobs(2), "--hold", **scheduled(qos="high", action={"num_allocations": 2}))
    [planned] = torc.json("submit", 1, "--dry-run")["allocations"]
    assert (planned["count"], scheduler.jobs) == (2, {})
    assert torc.json("submit", 1)["allocation_ids"] == ["101", "102"]
    queued = scheduler.jobs["101"]
    assert queued["script"] == planned["script"]
    assert set(planned["command"][1:]) ^ set(queued["words"]) <= {
        word for word in planned["command"] + queued["words"] if word.startswith("--job-name")
    }
    assert torc.json("submit", 1)["allocation_ids"] == []
    assert torc.json("slurm", "schedule-nodes", 1, "-j", "mine")["allocation_ids"] == ["103"]
    assert scheduler.jobs["103"]["name"].startswith("mine-wf1-")
    torc("cancel", 1, "--no-prompts")
    assert scheduler.states == ["CANCELLED"] * 3


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (tagged("j", resource_class="huge"), "Unknown resource class 'huge'"),
        (
            tagged("j", queue="gpu", walltime="2:00"),
            "no partition can run a job of 1 CPU(s), 1g, 2h",
        ),
        (jobs(1, resource_requirements="wide")[0], "batch has 500 nodes, 8 CPU(s), 32g"),
    ],
)
def test_what_can_never_run_is_refused_with_nothing_stored(torc, scheduler, store, job, cause):
    spec = torc.spec([job], resource_requirements=[WHOLE_NODE | {"name": "wide", "num_cpus": 9}])
    assert cause in torc("submit", spec, code=1).stderr
    assert (store.workflows.ids(), scheduler.jobs) == ([], {})


def test_submit_without_a_scheduler_says_what_to_use(torc, store):
    configure(torc, runner={"slurm": {"sbatch_cmd": "no-such-sbatch"}})
    assert "no-such-sbatch is not on PATH" in torc("submit", torc.spec(jobs(1)), code=1).stderr
    assert not store.workflows.ids()


def test_an_output_folder_that_cannot_be_written_is_refused(torc, scheduler, store):
    spec = torc.spec(jobs(1))
    assert "cannot write to" in torc("submit", spec, "-o", spec / "logs", code=1).stderr
    assert not store.workflows.ids()


def test_a_refused_action_stays_due(torc, scheduler):
    scheduler.behave(refuse="sbatch: error: Invalid partition name specified")
    refused = torc("submit", torc.spec(jobs(1), **scheduled()), code=1).stderr
    assert "Invalid partition name" in refused and "`torc submit 1`" in refused
    scheduler.behave(hold=True)
    torc("submit", 1)
    assert "--account=chip" in scheduler.jobs["101"]["words"]


def test_an_action_that_meets_a_site_limit_still_gets_its_jobs_run(torc, scheduler):
    scheduler.behave(limit=1)
    spec = torc.spec(jobs(1, until("go")), **scheduled(action={"num_allocations": 3}))
    assert "stays due" in torc("submit", spec).stderr
    (torc.cwd / "go").touch()
    torc("watch", 1)


def test_watch_ends_when_nothing_that_it_manages_can_progress(torc, scheduler):
    torc.create(jobs(1))
    assert "--auto-schedule" in torc("watch", 1, code=1).stderr
    torc.create(jobs(1, labels=["windows"]))
    assert "--persistent" in torc("watch", 2, "--auto-schedule", code=1).stderr
    assert not scheduler.jobs


def test_a_watcher_killed_while_submitting_leaves_no_duplicate(torc, scheduler, store):
    torc("create", node_jobs(torc, 1))
    scheduler.behave(hold=True, submit_delay=2)
    first = torc.start("watch", 1, "--auto-schedule")
    wait_until(lambda: scheduler.jobs)
    first.kill()
    torc.start("watch", 1, "--auto-schedule")
    wait_until(lambda: states(store) == ["pending"])
    asked = len(scheduler.calls("squeue"))
    wait_until(lambda: len(scheduler.calls("squeue")) > asked)
    assert list(scheduler.jobs) == [read_ledger(store, 1).live[0].id]


def test_runners_that_die_at_the_start_pause_the_watch(torc, scheduler):
    configure(torc, runner={"setup": ["echo module not found; exit 3"]})
    torc("create", node_jobs(torc, 1))
    said = torc("watch", 1, "--auto-schedule", code=1).stderr
    assert "module not found" in said
    assert "allocation 101 ended before its runner started" in said
    assert scheduler.states == ["FAILED"] * 3


def test_runners_that_can_run_nothing_pause_the_watch(torc, scheduler):
    wrapper = torc.cwd / "small-torc"
    wrapper.write_text(f'#!/bin/sh\nexec {torc.program} "$@" --num-cpus 1 --idle-timeout 0.1\n')
    wrapper.chmod(0o755)
    configure(torc, runner={"torc_cmd": str(wrapper)}, hpc={"max_allocations": 1})
    torc("create", node_jobs(torc, 1))
    assert "could run none" in torc("watch", 1, "--auto-schedule", code=1).stderr
    assert 3 <= len(scheduler.jobs) <= 4


def test_two_watchers_get_everything_through_a_site_limit(torc, scheduler, store):
    torc("create", node_jobs(torc, 10, until("go")))
    scheduler.behave(limit=3)
    watchers = [torc.start("watch", 1, "--auto-schedule") for _ in range(2)]
    wait_until(lambda: count(store, "running") == 3 and read_ledger(store, 1).failures)
    (torc.cwd / "go").touch()
    assert "QOSMaxSubmitJob" in "".join(map(finished, watchers))


def test_a_chain_takes_one_allocation(torc, scheduler):
    chain = jobs(10, resource_requirements="node")
    for before, job in pairwise(chain):
        job["depends_on"] = [before["name"]]
    torc.create(chain, resource_requirements=[WHOLE_NODE])
    torc("watch", 1, "--auto-schedule")
    assert len(scheduler.jobs) == 1


def test_an_unwatched_workflow_goes_on_to_a_stage_that_needs_other_nodes(torc, scheduler, store):
    second = tagged("big", "echo $SLURM_CPUS_ON_NODE > cpus", cores=4) | {"depends_on": ["small"]}
    torc("submit", torc.spec([tagged("small"), second]))
    wait_until(lambda: count(store, "completed") == 2)
    assert (torc.cwd / "cpus").read_text() == "4\n"


def test_a_runner_fires_the_action_of_a_later_stage(torc, scheduler, store):
    action = {"trigger_type": "on_jobs_ready", "jobs": ["second"]}
    first, later = scheduled("a"), scheduled("b", action, qos="later")
    top = {key: first[key] + later[key] for key in first}
    configure(torc, runner={"slurm": {"strict_scheduler_match": True}})
    second = {"name": "second", "command": "echo $SLURM_JOB_ID > id", "depends_on": ["job0"]}
    torc("submit", torc.spec([*jobs(1, scheduler="a"), second | {"scheduler": "b"}], **top))
    wait_until(lambda: count(store, "completed") == 2)
    assert "--qos=later" in scheduler.jobs[(torc.cwd / "id").read_text().strip()]["words"]


def test_explain_names_the_file_behind_each_value(torc):
    classes = {"large": {"cores": 8}}
    configure(torc, runner={"type": "lsf", "resource_classes": classes, "lsf": {"queue": "normal"}})
    spec = torc.spec([tagged("sim", resource_class="large", cores=2, walltime="4:00")])
    shown = torc("-f", "json", "resources", "explain", spec)
    rows = {
        row["field"]: (row["value"], row["source"]) for row in json.loads(shown.stdout)["items"]
    }
    assert rows["cores"] == (8, f"runner.resource_classes.large ({torc.cwd}/torc.yaml)")
    assert rows["memory"] == ("1g", "runner.defaults.memory (default)")
    assert (rows["walltime"], rows["queue"][0]) == (("4h", "tag"), "normal")
    assert "replaces the cores" in shown.stderr


def test_hpc_shows_the_detected_profile_or_the_live_cluster(torc, scheduler):
    node = {"name": "p", "cpus_per_node": 4, "memory_mb": 1000}
    configure(
        torc, hpc={"custom_profiles": {"lab": {"detect_env_var": "LAB=1", "partitions": [node]}}}
    )
    assert [row["name"] for row in torc.json("hpc", "partitions", "--gpu")["items"]] == ["gpu"]
    assert torc.json("hpc", "show", env={"LAB": "1"})["partitions"][0]["name"] == "p"
    assert [row["in_use"] for row in torc.json("hpc", "list")["items"]] == [True, False]


def test_a_job_that_is_left_to_the_defaults_is_warned_of(torc, scheduler):
    def warnings(listed, *flags):
        return torc("submit", torc.spec(listed), "--dry-run", *flags).stderr

    limits = "killed past 1g of memory or 1h"
    assert limits in warnings([tagged("t", cores=2), *jobs(1)])
    assert limits in warnings(jobs(1), "--runner", "lsf")
    assert limits not in warnings(jobs(1))


def test_a_partition_that_the_cluster_lacks_is_warned_of_in_a_dry_run(torc, scheduler):
    torc.create([tagged("t", queue="sim"), *jobs(1)], "--hold", **scheduled(partition="long"))
    said = torc("submit", 1, "--dry-run").stderr
    assert "no partition named 'sim', only of batch, gpu" in said and "named 'long'" in said


def test_partition_and_walltime_flags_reach_tagged_jobs(torc, scheduler):
    configure(torc, runner={"slurm": {"queue": "batch"}})
    spec = torc.spec([tagged("a", walltime="0:10"), tagged("b", walltime="0:10", queue="batch")])
    flags = ["submit", spec, "--dry-run", "--partition", "gpu", "--walltime"]
    sizes = {row["size"] for row in torc.json(*flags, "45m")["allocations"]}
    assert sizes == {"1 CPU(s), 1g, 45m on gpu", "1 CPU(s), 1g, 45m on batch"}
    assert "does not fit in --walltime 5m" in torc(*flags, "5m", code=1).stderr


def test_a_profile_of_the_original_torc_says_what_to_use(torc):
    assert "use 'slurm'" in torc("hpc", "show", "kestrel", code=1).stderr


def test_watch_shows_the_failures_that_await_a_decision(torc):
    workflow_id = torc.create(jobs(21, "echo broken >&2; exit 2"), use_pending_failed=True)
    torc("run", workflow_id, "--idle-timeout", 0.1)
    said = torc("watch", workflow_id, code=1).stderr
    assert "21 jobs: broken" in said and said.count("\n    broken\n") == 1


def test_a_refused_placement_is_resolved_anew_with_mended_settings(torc, scheduler, store):
    configure(torc, runner={"slurm": {"queue": "bacth"}, "defaults": {"walltime": "0:10"}})
    scheduler.behave(refuse="invalid partition specified: bacth")
    later = tagged("later", cores=2) | {"depends_on": ["j"]}
    torc("submit", torc.spec([tagged("j", cores=1), later]), code=1)
    assert "came to nothing: " in (why := torc("why", 1).stdout) and "bacth" in why
    configure(torc, runner={"slurm": {"queue": "batch"}, "defaults": {"walltime": "0:20"}})
    scheduler.behave(hold=True)
    assert "bacth" not in torc("submit", 1, "--dry-run").stdout
    torc("submit", 1)
    configure(torc, runner={"slurm": {"queue": "gpu"}})
    torc("submit", 1)
    assert [one.request.queue for one in read_ledger(store, 1).live] == ["batch"]
    assert store.jobs.get(1).profile.time_limit_seconds == 20 * 60
    assert store.jobs.get(2).profile.placement == "batch-2c-1g"


def test_a_tagged_job_that_loses_its_labels_gets_its_own_queue(torc, scheduler, store):
    scheduler.behave(hold=True)
    labeled = tagged("a", cores=4, queue="gpu", walltime="0:10") | {"labels": ["windows"]}
    torc("submit", torc.spec([labeled, tagged("b", cores=1)]))
    torc("jobs", "update", 1, "--clear-labels")
    torc("submit", 1)
    asked = [(one.request.queue, one.request.cpus) for one in read_ledger(store, 1).live]
    assert asked == [("batch", 1), ("gpu", 4)]
    torc("jobs", "update", 1, "--label", "windows")
    profile = store.jobs.get(1).profile
    assert (profile.shape.num_cpus, profile.time_limit_seconds) == (1, None)


def test_an_export_leaves_out_what_submit_resolved(torc, scheduler, store):
    scheduler.behave(hold=True)
    spec = torc.spec([tagged("a", cores=4), *jobs(1)])
    torc("create", spec)
    torc("submit", spec)
    torc("workflows", "export", 2, "-o", "out.json")
    torc("workflows", "import", "out.json")
    written, copied = ([job.profile for job in store.jobs.read(each)] for each in (1, 3))
    assert copied == written


def test_submit_says_when_a_limit_keeps_it_from_asking(torc, scheduler):
    torc("limits", "set", "vcs", 0)
    said = torc("submit", torc.spec(jobs(1, limits={"vcs": 1})), code=None)
    assert "`torc watch 1 --auto-schedule`" in said.stdout + said.stderr


def test_a_scheduler_is_asked_for_no_more_nodes_than_its_partition_has(torc, scheduler):
    schedulers = scheduled(partition="gpu", walltime="01:00:00")["slurm_schedulers"]
    planned = torc.json("submit", node_jobs(torc, 9, slurm_schedulers=schedulers), "--dry-run")
    assert sum(each["count"] for each in planned["allocations"]) == 1


def test_a_configured_queue_that_the_cluster_lacks_is_warned_of(torc, scheduler):
    configure(torc, runner={"slurm": {"queue": "gpuu"}})
    assert "no partition named 'gpuu'" in torc("submit", node_jobs(torc, 1), "--dry-run").stderr


def test_a_job_that_the_specs_own_nodes_cannot_run_is_warned_of(torc, scheduler):
    needs = [WHOLE_NODE | {"num_gpus": 1}]
    listed = jobs(1, resource_requirements="node")
    spec = torc.spec(listed, resource_requirements=needs, **scheduled(partition="batch"))
    assert "would ask gpu for it" in torc("submit", spec, "--dry-run").stderr


def test_a_client_submits_with_its_config_file_and_watches(torc, scheduler, monkeypatch):
    config = torc.cwd / "site.yaml"
    config.write_text("runner: {setup: [export TOOL=loaded], query_interval: 0.2}")
    for name, value in torc.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(torc.cwd)
    with Client(config=config) as client:
        client.create({"name": "w", "jobs": jobs(1, "echo $TOOL > tool")}, hold=True)
        client.submit(1)
        assert client.watch(1).workflow.has_succeeded
    assert (torc.cwd / "tool").read_text() == "loaded\n"
