"""Going on from an event's id."""

import pytest

from tests.store.helpers import Player, create, job
from torc.model.errors import InvalidInput


def all_after(store, workflow, after="0-0"):
    events = []
    while batch := store.events.read(workflow, after):
        events, after = events + batch, batch[-1].id
    return events


def test_reading_after_any_event_gives_exactly_the_later_ones(store):
    workflow = create(store, job("a"), job("b"), job("c"), job("last", ["a", "b", "c"]))
    Player(store, workflow, cpus=3).run_all()
    events = all_after(store, workflow)
    assert len({event.id for event in events}) == len(events) > 12
    for count, event in enumerate(events, 1):
        assert all_after(store, workflow, event.id) == events[count:]


@pytest.mark.parametrize("after", ["abc", "", "$", "1-", "1-0.", "-1", "9" * 30, 5, None])
def test_what_is_no_id_is_refused(store, after):
    with pytest.raises(InvalidInput, match="not the id of an event"):
        store.events.read(create(store, job("a")), after)
