import itertools
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cluster.sites import GPU, HOUR, SHARED, STANDARD, job, planner, ready
from torc.autoscale.planning.demand import Demand, Supply
from torc.model.resources import Shape
from torc.model.workflow import SlurmScheduler
from torc.schedulers.profiles import choose
from torc.schedulers.request import Placement
from torc.schedulers.slurm.partitions import parse_partitions

MIXED = {job(4, 8, 20): 100, job(52, 120, 180): 4}
WORKERS = {"small": Placement(cores=4, memory_mib=8192, queue="sim")}
TAGGED = job(4, 8, 60, placement="small")


def supply(plans, requests, age=None, planned=True):
    return [
        Supply(key, request, planned, (plans.room(request, age or 0),), age)
        for key, request in enumerate(requests)
    ]


@pytest.mark.parametrize(
    ("jobs", "allocations"),
    [({job(8, 16): 40}, 4), ({job(8, 100): 40}, 20), ({job(104, 200): 12}, 12), (MIXED, 2)],
)
def test_allocations_for_nodes_of_104_cpus(jobs, allocations):
    assert len(planner(STANDARD).plan(ready(jobs)).requests) == allocations


def test_the_mixed_case_asks_for_no_more_once_its_large_jobs_run():
    plans = planner(STANDARD)
    running = supply(plans, plans.plan(ready(MIXED)).requests, age=30)
    busy = ((job(52, 120, 180), 3 * HOUR - 30),) * 2
    running = [one._replace(rooms=(one.rooms[0]._replace(busy=busy),)) for one in running]
    assert plans.plan(ready({job(4, 8, 20): 100}), running).requests == []
    assert len(plans.plan(ready({job(4, 8, 20): 130}), running).requests) == 1


shapes = st.just(Shape()) | st.builds(
    job, st.integers(1, 8), st.integers(1, 32), st.integers(0, 60), num_gpus=st.integers(0, 2)
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(shapes, st.integers(1, 30), min_size=1, max_size=6))
def test_a_plan_is_stable_and_has_room_for_every_shape(jobs):
    plans = planner(SHARED, GPU, max_allocations=500)
    pending = supply(plans, plans.plan(ready(jobs)).requests)
    again = plans.plan(ready(jobs), pending)
    assert (again.requests, again.unneeded, again.problems) == ([], [], [])
    for shape in jobs:
        rooms = (one.rooms[0] for one in pending)
        assert any(r.admits(shape) and shape.runtime_seconds <= r.longest_job for r in rooms)


def test_a_shared_node_is_asked_only_for_what_the_jobs_use():
    [request] = planner(SHARED).plan(ready({job(2, 1, 10): 2})).requests
    assert (request.cpus, request.memory_mib, request.reserved_mib) == (4, 2048, 2304)
    assert request.walltime_seconds == 18 * 60


def test_jobs_that_declare_no_memory_get_their_share_of_the_node():
    [request] = planner(SHARED).plan(ready({Shape(): 2})).requests
    assert (request.cpus, request.reserved_mib) == (2, 8192)


def test_a_chain_of_ten_takes_one_allocation_that_is_long_enough():
    link = job(minutes=10)
    [request] = planner(SHARED).plan(ready({link: 1}, later=Counter({link: 9}))).requests
    assert (request.cpus, request.walltime_seconds >= 100 * 60) == (1, True)


def test_blocked_jobs_alone_ask_for_nothing():
    assert planner(SHARED).plan(Demand(later=Counter({job(): 100}))).requests == []


def test_a_job_longer_than_every_partition_is_refused_with_both_sizes():
    plan = planner(STANDARD).plan(ready({job(minutes=300): 1}))
    assert plan.requests == []
    assert "5h" in plan.problems[0] and "4h" in plan.problems[0]


def test_a_job_as_long_as_the_partition_allows_gets_all_of_it():
    [request] = planner(STANDARD).plan(ready({job(minutes=240): 1})).requests
    assert request.walltime_seconds == 4 * HOUR


def test_the_cap_holds_and_lengthens_the_allocations():
    plans = planner(STANDARD, max_allocations=3)
    demand = ready({job(104, 1, 10): 1_000_000})
    requests = plans.plan(demand).requests
    assert [request.walltime_seconds for request in requests] == [4 * HOUR] * 3
    assert plans.plan(demand, supply(plans, requests)).requests == []


def test_no_more_is_asked_for_than_the_partition_has_nodes():
    plans, demand = planner(SHARED | {"total_nodes": 3}), ready({job(): 500})
    requests = plans.plan(demand).requests
    assert len(requests) == 3
    assert plans.plan(demand, supply(plans, requests, age=1)).requests == []


def test_pending_allocations_are_dropped_as_the_work_shrinks():
    plans = planner(STANDARD)
    pending = supply(plans, plans.plan(ready({job(104): 3})).requests)
    assert plans.plan(ready({job(104): 1}), pending).unneeded == [1, 2]


def test_an_allocation_that_the_user_asked_for_waits_for_blocked_jobs():
    plans = planner(STANDARD)
    pending = supply(plans, plans.plan(ready({job(): 1})).requests, planned=False)
    assert plans.plan(Demand(later=Counter({job(): 1})), pending).unneeded == []
    assert plans.plan(Demand(), pending).unneeded == [0]


def test_an_allocation_near_its_end_is_no_supply_for_a_long_job():
    plans = planner(STANDARD)
    requests = plans.plan(ready({job(): 1})).requests
    assert plans.plan(ready({job(): 1}), supply(plans, requests, age=600)).requests == []
    assert len(plans.plan(ready({job(): 1}), supply(plans, requests, age=HOUR)).requests) == 1


@pytest.mark.parametrize(("licences", "cpus"), [(0, []), (3, [3]), (10, [8, 2])])
def test_no_more_is_asked_for_than_a_limit_can_keep_busy(licences, cpus):
    demand = ready({job(minutes=1, limits=(("vcs", 1),)): 500}, free_units={"vcs": licences})
    assert [request.cpus for request in planner(SHARED).plan(demand).requests] == cpus


def test_gpu_jobs_and_cpu_jobs_go_to_their_own_partitions():
    requests = planner(GPU, SHARED).plan(ready({job(num_gpus=1): 1, job(): 2})).requests
    assert {(one.queue, one.gpus) for one in requests} == {("gpu", 1), ("shared", 0)}


def test_a_job_of_several_nodes_gets_them_in_one_allocation():
    requests = planner(SHARED).plan(ready({job(4, num_nodes=3): 2})).requests
    assert [(one.nodes, one.cpus) for one in requests] == [(3, 4), (3, 4)]


def test_a_job_gets_its_own_scheduler_or_a_partition_once_it_has_outgrown_it():
    schedulers = [SlurmScheduler("other", "a"), SlurmScheduler("own", "b", qos="high")]
    plans = planner(STANDARD, schedulers=schedulers)
    [request] = plans.plan(ready({job(scheduler="own"): 1})).requests
    assert (request.scheduler.qos, request.walltime_seconds) == ("high", HOUR)
    [request] = plans.plan(ready({job(minutes=120, scheduler="own"): 1})).requests
    assert (request.scheduler, request.queue, request.account) == (None, "standard", "a")


def test_a_scheduler_takes_whole_nodes_unless_it_names_a_part():
    plans, demand = planner(SHARED), ready({job(2): 2})
    whole = plans.as_written(SlurmScheduler("s", "a"), demand, per_node=False)
    part = plans.as_written(SlurmScheduler("s", "a", mem="4G"), demand, per_node=False)
    assert (whole.cpu_request, whole.reserved_mib) == ("whole", 0)
    assert (part.cpu_request, part.cpus, part.reserved_mib) == ("exact", 4, None)


def test_an_allocation_has_memory_for_a_later_job_that_declares_none():
    def reserved(later):
        [request] = planner(SHARED).plan(ready({job(2, 0.25): 1}, later=Counter(later))).requests
        return request.reserved_mib

    assert (reserved([]), reserved([Shape()])) == (512, 4096 + 128)


def test_workers_come_in_batches_up_to_the_pools_ceiling():
    pool = {"max_workers": 5, "launch_batch_size": 3}
    plans, workers, batches = planner(kind="lsf", placements=WORKERS, runner={"pool": pool}), [], []
    while batch := plans.plan(ready({TAGGED: 20}), supply(plans, workers)).requests:
        workers += batch
        batches.append(len(batch))
    assert batches == [3, 2]
    assert {(one.queue, one.cpus, one.reserved_mib) for one in workers} == {("sim", 4, 8192)}


def test_a_pool_keeps_its_floor_while_it_has_unfinished_jobs():
    plans = planner(kind="lsf", placements=WORKERS, runner={"pool": {"min_workers": 2}})
    demand = Demand(later=Counter({TAGGED: 1}))
    workers = plans.plan(demand).requests
    assert [one.is_persistent for one in workers] == [True, True]
    assert plans.plan(demand, supply(plans, workers)).unneeded == []
    assert plans.plan(Demand(), supply(plans, workers)).unneeded == [0, 1]


def sinfo(*kinds):
    return "".join(
        f"n{at}_{n}|{row}\n" for at, (count, row) in enumerate(kinds) for n in range(count)
    )


SINFO = sinfo(
    (4, "debug|up|104|246000|30:00|EXCLUSIVE|1-2|(null)"),
    (1000, "big*|up|104|246000|2-00:00:00|EXCLUSIVE|1-infinite|(null)"),
    (10, "big*|up|104|2000000|2-00:00:00|EXCLUSIVE|1-infinite|tmp:1T"),
    (20, "gpu|up|128|360000|infinite|NO|1-infinite|gpu:h100:4(S:0-1),gpu:2(S:0,1),shard:16"),
    (2, "old|down|8|1000|1:00:00|NO|1-infinite|(null)"),
)


def test_the_order_of_a_nodes_partitions_decides_nothing():
    sharing = {"all": "EXCLUSIVE", "east": "NO", "west": "NO"}
    rows = [f"n1|{name}|up|8|8000|infinite|{word}|1-2|(null)\n" for name, word in sharing.items()]
    for order in itertools.permutations(rows):
        assert choose(parse_partitions("".join(order)), job()).name == "east"


def test_sinfo_gives_one_entry_for_each_kind_of_node():
    debug, big, fat, gpu = parse_partitions(SINFO)
    assert (debug.max_walltime_secs, debug.max_nodes, debug.shared) == (1800, 2, False)
    assert (big.total_nodes, big.max_walltime_secs, big.is_default) == (1000, 48 * HOUR, True)
    assert (gpu.gpus_per_node, gpu.gpu_type, gpu.max_walltime_secs) == (6, "h100", None)
    partitions = (debug, gpu, fat, big)
    assert choose(partitions, job(minutes=5)) == big
    assert choose(partitions, job(gib=300)) == fat
    assert choose(partitions, job(num_gpus=1)) == gpu
    assert choose(partitions, job(minutes=5), preferred="debug") == debug


def test_one_job_without_a_requirement_changes_no_other_allocation():
    def sizes(demand):
        requests = planner(SHARED).plan(demand).requests
        return Counter((one.cpus, one.memory_mib, one.walltime_seconds // 60) for one in requests)

    small = {job(1, 100 / 1024, 5): 200}
    assert sizes(ready(small)) == {(8, 800, 10): 25}
    assert sizes(ready(small | {Shape(): 1})) == {(8, 800, 10): 25, (1, 3840, 93): 1}
    assert sizes(ready(small, later=Counter([Shape()]))) == {(8, 800, 10): 24, (8, 4540, 70): 1}


def test_only_allocations_that_were_sized_for_it_take_a_job_without_a_requirement():
    plans, demand = planner(SHARED), ready({job(4, minutes=30): 2, Shape(): 4})
    pending = supply(plans, plans.plan(demand).requests)
    assert [one.rooms[0].admits(Shape()) for one in pending] == [False, True]
    again = plans.plan(demand, pending)
    assert (again.requests, again.unneeded) == ([], [])
    closed = supply(plans, [pending[0].request], age=10)
    assert plans.plan(ready({Shape(): 4}, may_grow=True), closed).idle == [0]


def test_idle_allocations_leave_unless_later_jobs_need_them():
    plans = planner(SHARED)
    running = supply(plans, plans.plan(ready({job(8, minutes=10): 3})).requests, age=10)
    idle = [one._replace(is_idle=True) for one in running]
    assert plans.plan(Demand(), idle).idle == [0, 1, 2]
    assert plans.plan(Demand(later=Counter({job(8, minutes=10): 2})), idle).idle == [2]
    assert plans.plan(Demand(may_grow=True), idle).idle == []
