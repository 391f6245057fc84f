"""`torc slurm generate` and `regenerate`."""

import pytest

from tests.cluster.helpers import WHOLE_NODE, jobs, node_jobs, scheduled
from tests.cluster.sites import GPU, SHARED, STANDARD, planner
from torc.autoscale.planning.stages import Sizing, planned_spec, proposals, stages_of
from torc.spec import spec_from_data

NEEDS = [
    {"name": "small", "num_cpus": 4, "memory": "8g", "runtime": "PT20M"},
    {"name": "large", "num_cpus": 52, "memory": "120g", "runtime": "PT3H"},
    {"name": "gpu", "num_cpus": 1, "memory": "1g", "runtime": "PT10M", "num_gpus": 1},
]


def entry(name, needs, copies=1, **fields):
    job = {"name": name, "command": "true", "resource_requirements": needs} | fields
    return job | {"name": name + "{i}", "parameters": {"i": f"1:{copies}"}} if copies > 1 else job


def generated(listed, *partitions, **sizing):
    """The graph of the planned spec, which must pass every check."""
    tree = {"name": "w", "jobs": listed, "resource_requirements": NEEDS}
    columns, sizing = spec_from_data(tree).graph.jobs, Sizing(**sizing)
    plans = planner(*partitions, slurm_defaults={"account": "chip"})
    planned = list(proposals(stages_of(columns, plans, sizing), plans, sizing))
    return spec_from_data(planned_spec(tree, planned, columns.names)).graph


MIXED = [
    entry("s", "small", 100),
    entry("l", "large", 4),
    entry("w", "large", 50, labels=["windows"]),
]


@pytest.mark.parametrize(
    ("sizing", "counts"),
    [
        ({}, [2]),
        ({"by_requirement": True}, [4, 2]),
        ({"by_requirement": True, "full_walltime": True}, [1, 2]),
    ],
)
def test_the_mixed_case(sizing, counts):
    assert [one.num_allocations for one in generated(MIXED, STANDARD, **sizing).actions] == counts


def test_a_single_allocation_has_a_worker_on_each_node():
    graph = generated(MIXED, STANDARD, single_allocation=True)
    [scheduler], [action] = graph.schedulers, graph.actions
    assert (scheduler.nodes, action.num_allocations, action.start_one_worker_per_node) == (
        2,
        1,
        True,
    )


def test_a_chain_is_one_stage_and_every_other_stage_waits_for_its_own_jobs():
    listed = [
        entry("a", "small"),
        entry("b", "small", depends_on=["a"]),
        entry("train", "gpu", depends_on=["b"]),
        entry("windows", "small", depends_on=["train"], labels=["windows"]),
        entry("c", "small", depends_on=["windows"]),
    ]
    graph = generated(listed, SHARED, GPU)
    assert [(one.partition, one.gres) for one in graph.schedulers] == [
        ("shared", None),
        ("gpu", "gpu:1"),
        ("shared", None),
    ]
    assert [one.jobs for one in graph.actions] == [(), (2,), (4,)]
    assert graph.schedulers[0].walltime_seconds >= 40 * 60


def test_generate_needs_an_account_and_keeps_schedulers_unless_told(torc, scheduler):
    assert "--account" in torc("slurm", "generate", node_jobs(torc, 1), code=1).stderr
    spec = node_jobs(torc, 3, **scheduled("old"))
    assert "--overwrite" in torc("slurm", "generate", spec, code=1).stderr
    planned = torc.json("slurm", "generate", spec, "--overwrite")
    assert [(one["name"], one["account"]) for one in planned["slurm_schedulers"]] == [
        ("batch_scheduler", "chip")
    ]
    assert [one["num_allocations"] for one in planned["actions"]] == [3]


def test_regenerate_adds_schedulers_and_submits_for_the_ready_jobs(torc, scheduler):
    scheduler.behave(hold=True)
    later = entry("later", "node", depends_on=["job0"])
    listed = [*jobs(2, resource_requirements="node"), later, entry("w", "node", labels=["windows"])]
    torc.create(listed, "--hold", resource_requirements=[WHOLE_NODE])
    torc("slurm", "regenerate", 1, "--account", "chip", "--walltime", "2h", "--submit")
    listing = torc.json("slurm", "list", 1)["items"]
    assert [(one["name"], one["walltime"]) for one in listing] == [
        ("batch_scheduler", "02:00:00"),
        ("batch_deferred_scheduler", "02:00:00"),
    ]
    assert len(scheduler.jobs) == 2
