"""In Chromium: a button does what the page showed and the dialog said, and reports the truth."""

import pytest

from tests.dashboard.browsing import act, button, expect, open_dialog, visit
from tests.store.helpers import Player, create, job, statuses
from torc import Client
from torc.model.attempts import Outcome

pytestmark = pytest.mark.slow


def those(store, status):
    return {name for name, own in statuses(store, 1).items() if own == status}


def fail_first(store, name):
    player = Player(store, 1)
    player.claim()
    player.finish(name, outcome=Outcome.FAILED, claim=False)
    return player


def test_a_cancel_takes_the_jobs_that_were_shown_and_names_their_dependents(page, address, store):
    regardless = job("regardless", ["j1"], cancel_on_blocking_job_failure=False)
    create(store, *(job(f"j{i}") for i in range(4)), job("sum", ["j1"]), regardless)
    player = Player(store, 1, cpus=2)
    player.claim()
    visit(page, address, "/workflows/1/jobs?status=running&search=j")
    dialog = open_dialog(page, "Cancel")
    expect(dialog).to_contain_text("with the state running and “j” in the name:j0, j1")
    expect(dialog).to_contain_text("This also cancels 1 dependent job:sum")
    assert player.finish("j0") == ["j2"]
    expect(page.locator("tbody")).to_contain_text("j2")
    button(dialog, "Cancel 2 jobs").click()
    expect(page.locator("#toast")).to_have_text(
        "Canceled 1 job and 1 dependent. 1 had already ended."
    )
    assert [each.name for each in store.jobs.read(1) if each.is_stopping] == ["j1"]
    assert those(store, "ready") == {"j3"}


@pytest.mark.parametrize(
    ("name", "confirm", "field", "value"),
    [("Relabel", "Relabel", "Labels", "x"), ("Priority", "Set priority", "Priority", "3")],
)
def test_an_edit_takes_the_jobs_that_were_shown(page, address, store, name, confirm, field, value):
    create(store, job("first"), job("second"))
    player = Player(store, 1)
    player.claim()
    visit(page, address, "/workflows/1/jobs?status=running")
    dialog = open_dialog(page, name)
    expect(dialog).to_contain_text("with the state running:first")
    player.finish("first")
    dialog.get_by_label(field).fill(value)
    button(dialog, confirm).click()
    expect(dialog).to_have_count(0)
    edited = [each.name for each in store.jobs.read(1) if each.priority or each.profile.labels]
    assert edited == ["first"]


def test_a_rerun_leaves_out_what_was_canceled_on_purpose_unless_asked(page, address, store):
    create(store, job("bad"), job("after", ["bad"]), job("unwanted"))
    Client(store=store).cancel_jobs([3])
    player = fail_first(store, "bad")
    visit(page, address, "/workflows/1")
    act(page, "Rerun", "Rerun")
    assert player.run_all() == ["bad", "after"]
    dialog = open_dialog(page, "Rerun")
    expect(dialog).to_contain_text("Nothing would run again")
    dialog.get_by_label("Also run the 1 job canceled on purpose").check()
    button(dialog, "Rerun").click()
    expect(dialog).to_have_count(0)
    assert player.run_all() == ["unwanted"]


def test_no_rerun_starts_a_held_workflow(page, address, store):
    create(store, job("a"), job("unwanted"), hold=True)
    Client(store=store).cancel_jobs([2])
    expect(button(visit(page, address, "/workflows/1"), "Rerun")).to_be_disabled()
    visit(page, address, "/jobs/2").get_by_text("was canceled").wait_for()
    expect(open_dialog(page, "Rerun")).to_contain_text("is held and has not run yet")
    assert not store.workflows.get(1).is_started


def test_a_rerun_lets_daemons_in_only_if_asked(page, address, store):
    create(store, job("a"))
    store.workflows.set_shared(1, False)
    fail_first(store, "a")
    visit(page, address, "/workflows/1")
    dialog = open_dialog(page, "Rerun")
    dialog.get_by_label("Let daemons").check()
    button(dialog, "Rerun").click()
    expect(dialog).to_have_count(0)
    assert Player(store, None).claim() == ["a"]


def test_a_double_click_asks_once_and_a_stale_dialog_spares_the_new_attempt(page, address, store):
    create(store, job("a"))
    player = fail_first(store, "a")
    button(visit(page, address, "/jobs/1"), "Rerun").dblclick()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("1 job will run again")
    assert page.locator("dialog").count() == 1
    Client(store=store).rerun(1)
    player.claim()
    button(dialog, "Rerun").click()
    expect(dialog).to_contain_text("has been rerun meanwhile, so nothing was done")
    assert not store.jobs.get(1).is_stopping


def test_no_message_claims_what_did_not_happen(page, address, store):
    create(store, job("bad"), job("after", ["bad"]))
    fail_first(store, "bad").session.leave()
    visit(page, address, "/jobs/2")
    expect(open_dialog(page, "Rerun")).to_contain_text("would only be canceled")
    visit(page, address, "/workflows/1")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(open_dialog(page, "Cancel")).to_contain_text("all 2 jobs have already ended")
    page.keyboard.press("Escape")
    act(page, "Rerun", "Rerun")
    expect(page.locator("#toast")).to_contain_text("1 job is ready, but no runner is active")

    held = create(store, job("a"), hold=True)
    visit(page, address, f"/workflows/{held}")
    dialog = open_dialog(page, "Start")
    Client(store=store).cancel(held)
    button(dialog, "Start").click()
    expect(dialog).to_contain_text("was canceled, so it was not started")


def test_the_filters_and_the_list_agree_after_going_back(page, address, store):
    create(store, job("apple"), job("pear"))
    box, rows = (
        visit(page, address, "/workflows/1").get_by_role("searchbox"),
        page.locator("tbody tr"),
    )
    page.get_by_label("State").select_option("ready")
    box.fill("pear")
    expect(rows).to_have_count(1)
    page.go_back()
    expect(rows).to_have_count(2)
    expect(box).to_have_value("")
    expect(page.get_by_label("State")).to_have_value("")
    page.go_forward()
    expect(rows).to_have_count(1)
    expect(box).to_have_value("pear")


def test_a_card_counts_its_stranded_jobs_and_gives_each_reason(page, address, store):
    small = [job(f"small{i}") for i in range(3)]
    create(store, *small, job("wide1", cpus=64), job("wide2", cpus=64), job("gpu", cpus=1, gpus=1))
    Player(store, None, cpus=2)
    card = visit(page, address, "/routing").locator(".route.stranded")
    expect(card).to_contain_text("6 ready")
    expect(card).to_contain_text("3 stranded")
    expect(card.locator(".reason")).to_contain_text(
        ["2 jobs are ready, but no matching runner has 64 CPUs", "no matching runner has 1 GPU"]
    )


def test_a_relabel_from_a_stranded_card_mends_the_blocked_jobs_too(page, address, store):
    create(store, job("a", labels=("windwos",)), job("b", ["a"], labels=("windwos",)), job("c"))
    windows = Player(store, None, labels=("windows",))
    card = visit(page, address, "/routing").locator(".route.stranded", has_text="windwos")
    card.get_by_role("link", name="test").click()
    act(page, "Relabel", "Relabel", Labels="windows")
    assert windows.run_all() == ["a", "b"]
