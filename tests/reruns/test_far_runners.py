"""Digests that a runner takes outside the workflow's folder hold at home."""

from tests.travel.conftest import world
from torc import Client

__all__ = ["world"]


def test_a_rerun_at_home_judges_what_ran_elsewhere(world):
    world.write("data/in", "a1")
    workflow = world.create(
        {"command": "mkdir -p d; cut -c1 data/in > d/mid", "reads": ["data"], "writes": ["d"]},
        {"command": "cp d/mid data/out", "reads": ["./d/mid"], "writes": ["data/out"]},
    )
    world.start_far()

    def attempts_after_rerun():
        world.rerun(workflow)
        assert world.wait(workflow) == ["completed"] * 2
        assert Client(store=world.store).rerun(workflow, dry_run=True).reasons == {}
        return [len(world.results(workflow, index)) for index in (0, 1)]

    world.wait(workflow)
    assert attempts_after_rerun() == [1, 1]
    world.write("data/in", "a2")
    assert attempts_after_rerun() == [2, 1]
    world.write("data/in", "b2")
    assert attempts_after_rerun() == [3, 2]
    assert (world.home / "data/out").read_text() == "b\n"
