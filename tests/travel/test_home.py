"""What the process at home refuses, whatever a runner asks of it."""

import pytest

from tests.travel.conftest import tree
from torc.files.digests import digest_of_bytes
from torc.files.transfer.contents import Content
from torc.files.transfer.errors import CannotTravel, Delayed
from torc.files.transfer.local_folder import Entry
from torc.model.attempts import Offer
from torc.model.resources import Capacity
from torc.runner.travel.home_folder import HomeFolder
from torc.runner.travel.messages import Delivery

CONTENT = Content(digest_of_bytes(b"made"), 4)


class Attempt:
    """Has claimed a job that declares the output `out`, and is the source of its content."""

    def __init__(self, world):
        self.workflow = world.create({"command": "true", "writes": ["out"]})
        [self.claim] = world.store.runners.join(Offer(Capacity(1), ("far",))).exchange().claims
        self.home = HomeFolder(world.store, world.store.workflows.get(self.workflow), lambda: None)
        self.meanwhile = lambda: None

    def read(self, wanted):
        self.meanwhile()
        yield b"made"

    def deliver(self, names, outputs=("out",), logs=(), token=None):
        entries, logs = ([Entry(name, CONTENT) for name in each] for each in (names, logs))
        delivery = Delivery(0, self.claim.job_id, 1, 1, list(outputs), entries, logs)
        self.home.accept(delivery, self, token or self.claim.token)


def test_only_declared_outputs_are_placed(world):
    attempt = Attempt(world)
    with pytest.raises(CannotTravel, match="not a declared output"):
        attempt.deliver(["other"], outputs=["other"])
    with pytest.raises(CannotTravel, match="not a path inside"):
        attempt.deliver(["out/../../up"])
    attempt.deliver(["out", "other"], logs=["/../../../../up"])
    assert list(tree(world.home)) == ["out"]
    assert not list(world.folder.rglob("*up"))


@pytest.mark.parametrize("loss", ["token", "evicted", "canceled"])
def test_an_attempt_that_loses_its_job_during_the_transfer_places_nothing(world, loss):
    attempt = Attempt(world)
    if loss == "evicted":
        attempt.meanwhile = lambda: world.store.runners.lose(1, "evicted")
    elif loss == "canceled":
        attempt.meanwhile = lambda: world.store.workflows.cancel(attempt.workflow)
    with pytest.raises(Delayed, match="no longer has its job"):
        attempt.deliver(["out"], token="another" if loss == "token" else None)
    assert tree(world.home) == {}


def test_logs_do_not_follow_a_link_out_of_the_folder(world):
    (world.home / "torc_output").symlink_to(world.far)
    with pytest.raises(CannotTravel, match="leads outside"):
        Attempt(world).deliver([], outputs=[], logs=[".o"])
    assert not list(world.far.iterdir())
