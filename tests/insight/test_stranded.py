from tests.store.helpers import Player, create, job
from torc.services.fleet.routing import read_overview


def explained(store):
    (route,) = read_overview(store).routes
    return route.stranded, [(each.kind, each.text.split(" job")[0]) for each in route.reasons]


def test_each_cause_has_its_own_reason_and_count(store):
    create(store, job("fits"), job("a", cpus=9), job("b", cpus=9), job("c", cpus=1, gpus=1))
    create(store, job("d", cpus=1, memory=99))
    Player(store, None, cpus=2, memory=50)
    assert explained(store) == (4, [("cpus", "2"), ("gpus", "1"), ("memory", "1")])


def test_a_label_that_nobody_has_is_one_reason_for_all_workflows(store):
    for cpus in (1, 2, 3):
        create(store, job("a", labels=("gpu",), cpus=cpus))
    assert explained(store) == (3, [("missing_label", "3")])


def test_many_causes_end_with_a_count_of_the_rest(store):
    create(store, *(job(f"j{cpus}", cpus=cpus) for cpus in range(2, 13)))
    Player(store, None)
    stranded, reasons = explained(store)
    assert (stranded, len(reasons), reasons[-1]) == (11, 9, ("more", "Of other kinds, 3"))
