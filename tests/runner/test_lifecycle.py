"""The states of a runner's loop, without a broker or a process."""

import itertools

import pytest

from torc.runner.lifecycle import Lifecycle, State

EVENTS = {
    "fault": lambda life: life.set_fault("the disk is full"),
    "mended": lambda life: life.set_fault(None),
    "drain": lambda life: life.finish("drained"),
    "idle": lambda life: life.finish("idle"),
    "signal": lambda life: life.hurry("stopped", 0),
    "no_jobs": lambda life: life.close(),
}


def after(events):
    life = Lifecycle(outage_timeout=60)
    for name in events:
        EVENTS[name](life)
    return life


@pytest.mark.parametrize(
    ("events", "state", "reason"),
    [
        ("", State.SERVING, None),
        ("no_jobs", State.SERVING, None),
        ("fault", State.BENCHED, None),
        ("fault mended", State.SERVING, None),
        ("fault idle mended", State.FINISHING, "idle"),
        ("drain idle", State.FINISHING, "drained"),
        ("drain no_jobs", State.CLOSING, "drained"),
        ("drain signal", State.STOPPING, "stopped"),
        ("signal drain", State.STOPPING, "stopped"),
        ("signal no_jobs", State.ABORTING, "stopped"),
        ("drain no_jobs signal", State.ABORTING, "stopped"),
    ],
)
def test_events_lead_to_states(events, state, reason):
    life = after(events.split())
    assert (life.state, life.reason) == (state, reason)


def test_in_any_order_a_runner_that_is_leaving_never_claims_or_slows_down_again():
    for events in itertools.product(EVENTS, repeat=5):
        life = after(events)
        is_leaving = bool({"drain", "idle", "signal"}.intersection(events))
        assert (life.reason is not None) == is_leaving, events
        assert life.may_claim == (not is_leaving and not life.fault), events
        assert life.is_hurried == ("signal" in events), events


def test_the_last_actions_are_begun_once_and_cut_short_once():
    life = after(["drain"])
    assert [life.close(), life.close()] == [True, False]
    assert [life.hurry("stopped", 0), life.hurry("stopped", 1)] == [True, False]
    assert not life.close()


def test_an_outage_is_waited_out_briefly_only_in_a_hurry():
    life = after([])
    assert not life.gives_up(outage_since=100, now=159)
    assert life.gives_up(outage_since=100, now=161)
    assert life.reason == "broker_lost"

    life = after([])
    life.hurry("stopped", 150)
    assert not life.gives_up(outage_since=100, now=152)
    assert life.gives_up(outage_since=100, now=154)
    assert life.reason == "stopped"
