"""In Chromium: signing in and out, and who is offered which buttons."""

import httpx
import pytest

from tests.dashboard.browsing import act, button, expect, open_dialog, visit
from tests.dashboard.serving import TOKEN
from tests.http.serving import Site, serving
from tests.store.helpers import Player, graph, job
from torc.model.workflow import WorkflowSettings
from torc.services.access.users import remove_user

pytestmark = pytest.mark.slow


@pytest.fixture
def site(store):
    with serving(store) as url, httpx.Client() as http:
        yield Site(store, url, http)


@pytest.fixture
def tabs(browser):
    with browser.new_context() as context:
        yield context.new_page(), context.new_page()


@pytest.fixture
def of_alice(store):
    made = graph(job("a"))
    made.settings = WorkflowSettings("fits", user="alice")
    Player(store, store.workflows.create(made))


@pytest.fixture(params=["dashboard", "serve"])
def address_and_token(request):
    if request.param == "dashboard":
        return request.getfixturevalue("address"), TOKEN
    site = request.getfixturevalue("site")
    return f"{site.url}/", site.tokens["bob"]


def test_a_stale_link_signs_nobody_out_and_signing_out_reaches_every_tab(tabs, address_and_token):
    (first, second), (address, token) = tabs, address_and_token
    second.goto(f"{address}#token=stale")
    expect(second.locator(".sign-in")).to_contain_text("That link is out of date.")
    expect(visit(first, address, token=token)).to_contain_text("No workflows yet")
    expect(second.locator("main")).to_contain_text("No workflows yet")

    second.goto(f"{address}#token=stale")
    expect(second.locator("#toast")).to_contain_text("out of date. You are still signed in as")
    expect(visit(first, address, "/runners")).to_contain_text("No runner is active")

    button(second, "Sign out").click()
    expect(second.get_by_label("Token")).to_be_visible()
    expect(first.locator(".sign-in")).to_contain_text("You signed out in another tab.")
    assert token not in first.evaluate("JSON.stringify([localStorage, sessionStorage])")
    expect(button(first, "Sign out")).to_have_count(0)


def test_a_user_who_is_removed_is_told_so(page, site, store):
    expect(visit(page, f"{site.url}/", token=site.tokens["bob"])).to_contain_text("No workflows")
    remove_user(store, "bob")
    expect(page.locator(".sign-in")).to_contain_text("no longer accepts the token")


def test_each_user_is_offered_only_the_buttons_that_work(page, site, of_alice):
    changes = {"Rerun", "Cancel workflow", "Relabel", "Priority", "Cancel"}
    offered = {}
    for name, token in site.tokens.items():
        page.goto(f"{site.url}/#token={token}")
        expect(page.locator("#account")).to_contain_text(name)
        offered[name] = set()
        for path, landmark in {
            "/workflows/1": "td.lead samp",
            "/runners": "text=Allocations",
            "/jobs/1": ".facts",
        }.items():
            main = visit(page, f"{site.url}/", path)
            main.locator(landmark).first.wait_for()
            offered[name] |= set(main.get_by_role("button").all_inner_texts())
    assert offered == {"alice": changes, "bob": set(), "vera": set(), "root": changes | {"Drain"}}


def test_the_owner_acts_without_a_warning_and_is_recorded(page, site, of_alice):
    visit(page, f"{site.url}/", "/workflows/1", site.tokens["alice"])
    expect(open_dialog(page, "Cancel workflow")).not_to_contain_text("belongs to")
    page.keyboard.press("Escape")
    act(page, "Cancel workflow", "Cancel workflow")
    events = site.vera("GET /events", workflow_id=1, category="workflow")["items"]
    assert "alice" in {each["data"].get("user") for each in events}


def test_every_confirmation_names_the_owner_of_anothers_workflow(page, address, of_alice):
    for path, landmark, names in (
        ("/workflows/1", "td.lead samp", ("Rerun", "Cancel workflow", "Relabel", "Cancel")),
        ("/jobs/1", ".facts", ("Relabel", "Priority", "Cancel")),
    ):
        visit(page, address, path).locator(landmark).first.wait_for()
        for name in names:
            expect(open_dialog(page, name)).to_contain_text("The workflow fits belongs to alice.")
            page.keyboard.press("Escape")
