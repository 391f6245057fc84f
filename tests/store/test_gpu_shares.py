import random
from collections import Counter

from tests.store.audit import audit
from tests.store.helpers import Player, create, job
from torc.model.resources import Capacity
from torc.runner.host.gpus import GpuPool


def test_a_share_never_spans_two_devices(store):
    workflow = create(store, *(job(f"j{n}", cpus=1, gpus=0.6) for n in range(3)))
    runner = Player(store, workflow, cpus=8, gpus=2)
    assert runner.claim() == ["j0", "j1"]
    assert store.runners.get(runner.id).in_use.num_gpus == 2


def test_a_step_takes_a_whole_device(store):
    workflow = create(store, *(job(f"j{n}", cpus=1, gpus=0.25) for n in range(3)))
    runner = Player(store, workflow, capacity=Capacity(8, None, 1, 2, spreads=True))
    assert runner.claim() == ["j0", "j1"]


def test_shares_do_not_starve_a_job_that_needs_a_whole_device(store):
    halves = [job(f"half{n}", cpus=1, gpus=0.5) for n in range(9)]
    whole = job("whole", after=["half0"], priority=5, cpus=1, gpus=1)
    runner = Player(store, create(store, *halves, whole), cpus=8, gpus=1)
    assert runner.claim() == ["half0", "half1"]
    assert runner.finish("half0") == []
    assert runner.finish("half1") == ["whole"]


def test_the_runner_always_has_a_device_with_room_for_what_it_is_given(store):
    chance = random.Random(3)
    amounts = [chance.choice([0.1, 0.25, 0.3333, 0.5, 0.6, 1, 2]) for _ in range(300)]
    jobs = (job(f"j{n}", (), chance.randrange(50), cpus=1, gpus=a) for n, a in enumerate(amounts))
    runner = Player(store, create(store, *jobs), cpus=64, gpus=3)
    pool, devices, started = GpuPool({}, 3), {}, 0
    claimed = runner.claim()
    while runner.held:
        devices |= {name: pool.take(runner.held[name]) for name in claimed}
        started += len(claimed)
        load = Counter()
        for name, claim in runner.held.items():
            load.update(dict.fromkeys(devices[name], min(claim.profile.requirement.num_gpus, 1)))
        assert max(load.values()) < 1.00001
        assert store.runners.get(runner.id).in_use.num_gpus == len(load)
        ended = chance.choice(sorted(runner.held))
        pool.give_back(runner.held[ended], devices.pop(ended))
        claimed = runner.finish(ended)
    assert started == len(amounts)
    audit(store)
