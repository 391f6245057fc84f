"""Requests that must suit a real Slurm's unequal nodes and limits. See slurm-sandbox for those."""

import json
import shutil

import pytest

from tests.cluster.helpers import configure, count, jobs, needing, scheduled, states, until
from tests.support import wait_until
from torc.autoscale.allocations.ledger import read_ledger
from torc.schedulers.slurm.scontrol import expand_hosts

pytestmark = pytest.mark.slow

NODE = "echo $SLURMD_NODENAME >> nodes"


def nodes_used(torc):
    return set((torc.cwd / "nodes").read_text().split())


def offers(store):
    capacities = (runner.offer.capacity for runner in store.runners.of(1))
    return sorted((one.num_cpus, one.memory_mib) for one in capacities)


def test_torc_learns_what_each_node_can_give(torc, slurm):
    rows = torc.json("hpc", "partitions")["items"]
    found = {(r["name"], r["cpus_per_node"], r["memory_mb"], r["total_nodes"]) for r in rows}
    assert found == {
        ("batch", 8, 32768, 2),
        ("batch", 7, 28672, 1),
        ("capped", 8, 16384, 1),
        ("gpu", 8, 262144, 1),
        ("mixed", 8, 32768, 1),
        ("mixed", 8, 262144, 1),
    }
    for hosts in ("n[1-3,7],gpu08", "r[1-2]n[008-011]", "a,b[9-10]"):
        assert expand_hosts(hosts) == slurm("scontrol", "show", "hostnames", hosts)


@pytest.mark.parametrize("top", [{}, scheduled(partition="mixed")], ids=["planned", "in the spec"])
def test_a_large_job_gets_the_large_node_of_a_mixed_partition(torc, slurm, store, top):
    torc("submit", needing(torc, 1, NODE, {"memory": "200g"}, **top), "--partition", "mixed")
    torc("watch", 1)
    assert (nodes_used(torc), offers(store)) == ({"n4"}, [(8, 262144)])


def test_a_runner_offers_its_grant_where_the_plan_was_wrong(torc, slurm, store):
    node = {"name": "batch", "cpus_per_node": 64, "memory_mb": 262144, "is_default": True}
    configure(
        torc,
        hpc={"profile": "stale", "custom_profiles": {"stale": {"partitions": [node]}}},
        runner={"slurm": {"sbatch_extra": ["--nodelist=n2"]}},
    )
    torc("submit", needing(torc, 1, NODE))
    torc("watch", 1)
    assert offers(store) == [(7, 28672)]


@pytest.mark.parametrize("top", [{}, scheduled(partition="capped")], ids=["planned", "in the spec"])
def test_a_node_of_a_capped_partition_is_filled_up_to_the_cap(torc, slurm, store, top):
    torc("submit", needing(torc, 8, NODE, {"memory": "4g"}, **top), "--partition", "capped")
    torc("watch", 1)
    assert states(store) == ["complete"] and offers(store)[0][1] == 16384


def test_the_smaller_node_is_used_beside_the_others(torc, slurm, store):
    torc("submit", needing(torc, 23, until("go"), {"memory": "4g"}))
    wait_until(lambda: count(store, "running") == 23)
    assert offers(store) == [(7, 28672), (8, 32768), (8, 32768)]
    (torc.cwd / "go").touch()
    torc("watch", 1)
    wait_until(lambda: not slurm("squeue", "-h"))
    torc("watch", 1, "--poll-interval", 0.1)
    ended = read_ledger(store, 1).allocations
    assert sorted(one.granted_cpus for one in ended) == [7, 8, 8]
    assert all(one.submitted_at - 1 <= one.charged_from <= one.charged_until for one in ended)


@pytest.mark.parametrize(
    ("partition", "words", "needs"),
    [
        ("capped", [], {"memory": "4g"}),
        ("batch", ["--nodelist=n2"], {}),
        ("gpu", [], {"runtime": "PT50M"}),
    ],
    ids=["queued for its memory", "refused for its CPUs", "queued for its time"],
)
def test_torc_asks_for_less_when_a_limit_was_not_known(torc, slurm, store, partition, words, needs):
    node = {"name": partition, "cpus_per_node": 8, "memory_mb": 32768, "shared": True}
    configure(
        torc,
        hpc={"profile": "p", "custom_profiles": {"p": {"partitions": [node]}}},
        runner={"slurm": {"sbatch_extra": words}},
    )
    submitted = torc.json("submit", needing(torc, 8, "true", needs))["allocation_ids"]
    wait_until(lambda: count(store, "completed") == 8)
    assert submitted and read_ledger(store, 1).ceilings


def test_a_request_that_can_never_start_is_an_error_of_submit(torc, slurm):
    spec = torc.spec(jobs(1), **scheduled(partition="capped", mem="20G"))
    assert "could never start (MaxMemPerLimit)" in torc("submit", spec, code=1).stderr
    assert not slurm("squeue", "-h")


def test_a_dry_run_says_what_slurm_would_refuse(torc, slurm):
    spec = torc.spec(jobs(1), **scheduled(nodes=3, ntasks_per_node=8))
    assert "would be refused" in torc("submit", spec, "--dry-run").stderr
    assert not slurm("squeue", "-h")


def test_memory_by_the_cpu_is_had_through_cpus_and_requeue_is_warned_of(torc, slurm):
    command = "scontrol -o show job $SLURM_JOB_ID > job"
    top = scheduled(extra="--requeue") | {"slurm_defaults": {"mem-per-cpu": "2G"}}
    for workflow_id, spec_keys in enumerate([top, {"slurm_defaults": top["slurm_defaults"]}], 1):
        said = torc("submit", needing(torc, 1, command, {"memory": "8g"}, **spec_keys)).stderr
        torc("watch", workflow_id)
        fields = set((torc.cwd / "job").read_text().split())
        assert {"MinMemoryCPU=2G", "NumCPUs=4", "Requeue=0"} <= fields
        assert ("--requeue is ignored" in said) == (spec_keys is top)


WRAPPER = """#!/bin/bash
# The sandbox is the cluster `other`. The local cluster has no job and no node.
words=()
for word; do [[ $word == --clusters=other ]] && is_other=1 || words+=("$word"); done
[[ $is_other ]] || exit 0
[[ $0 == *sbatch ]] || exec {program} "${{words[@]}}"
id=$({program} "${{words[@]}}") && echo "$id;other"
"""


@pytest.mark.parametrize("way", ["option", "variable"])
def test_allocations_on_another_cluster_are_tracked_and_canceled_there(torc, slurm, store, way):
    settings = {"sbatch_extra": ["--clusters=other"] if way == "option" else []}
    for name in ("sbatch", "squeue", "scancel", "sinfo", "scontrol"):
        (wrapper := torc.cwd / f"site-{name}").write_text(
            WRAPPER.format(program=shutil.which(name))
        )
        wrapper.chmod(0o755)
        settings[f"{name}_cmd"] = str(wrapper)
    configure(torc, runner={"slurm": settings, "query_interval": 0.1})
    spec = needing(
        torc, 4, "sleep 100", {"num_cpus": 8}, **scheduled(action={"num_allocations": 4})
    )
    torc("submit", spec, env={"SBATCH_CLUSTERS": "other"} if way == "variable" else {})
    wait_until(lambda: count(store, "running") == 2)
    rows = torc.json("scheduled-compute-nodes", "list", 1)["items"]
    assert [row["status"] for row in rows] == ["active", "active", "pending", "pending"], rows
    torc("cancel", 1, "--no-prompts")
    wait_until(lambda: not slurm("squeue", "-h"))


@pytest.mark.parametrize(
    ("runner", "cause"),
    [
        ({"setup": ["echo no such module; false"]}, "no such module"),
        ({"torc_cmd": "/no/such/torc", "query_interval": 0.2}, "/no/such/torc"),
    ],
    ids=["setup", "no torc"],
)
def test_a_runner_that_cannot_start_is_reported_without_a_watcher(torc, slurm, runner, cause):
    configure(torc, runner=runner)
    torc("submit", torc.spec(jobs(1)))
    wait_until(lambda: cause in torc("why", 1).stdout)
    assert cause in json.dumps(torc.json("status", 1)["reason"])
    assert cause in torc("wait", 1, code=1).stderr
