"""The page itself, in headless Chromium."""

import pytest

from tests.dashboard.browsing import act, expect, visit
from tests.dashboard.serving import TOKEN, serve
from tests.redis_server import RedisServer
from tests.store.helpers import Player, create, graph, job, statuses
from tests.support import wait_until
from torc.autoscale.allocations.ledger import Allocation, Ledger, update_ledger
from torc.model.attempts import Offer, Outcome
from torc.model.graph import Sweep
from torc.model.resources import Capacity
from torc.model.workflow import WorkflowSettings
from torc.schedulers.request import Request
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url

pytestmark = pytest.mark.slow

MARKUP = "<img src=x id=injected>"


def test_signing_in_and_the_empty_states(page, address):
    page.goto(address)
    for token, outcome in (("wrong", "That is not the token."), (TOKEN, "No workflows yet")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()
    for path, text in {
        "/routing": "Nothing to route",
        "/runners": "No runner is active",
        "/workflows/7": "There is no workflow 7",
        "/nowhere": "There is no such page",
    }.items():
        expect(visit(page, address, path)).to_contain_text(text)


def test_it_shows_that_it_is_loading(page, address):
    page.route("**/api/*", lambda route: None)
    visit(page, address)
    expect(page.get_by_role("status", name="Loading")).to_be_visible()


def test_users_text_stays_text_in_every_view(page, address, store):
    made = graph(job(MARKUP, labels=(MARKUP,)), job("b", [MARKUP]))
    made.settings = WorkflowSettings(MARKUP, user=MARKUP, description=MARKUP)
    Player(store, store.workflows.create(made), labels=(MARKUP,), hostname=MARKUP).claim()
    pending = Allocation(1, "a", Request("p", 60), "me", 0, 0, state="pending", reason=MARKUP)
    update_ledger(store, 1, lambda _: Ledger(allocations=(pending,)))
    for path, landmark in {
        "/": ".tiles ~ .card td",
        "/routing": ".route",
        "/runners": ".card + .card td.lead",
        "/workflows/1": "td.lead samp >> xpath=..",
        "/workflows/1/graph": ".node",
        "/workflows/1/timeline": ".who",
        "/jobs/2": ".reason",
    }.items():
        main = visit(page, address, path)
        expect(main.locator(landmark).filter(has_text=MARKUP).first).to_be_visible()
        assert page.locator("#injected").count() == 0


def test_a_stranded_job_is_found_relabeled_and_seen_to_finish(page, address, store):
    workflow = create(store, job("render", labels=("windwos",)), job("other"))
    windows = Player(store, None, labels=("windows",))
    Player(store, None).run_all()
    stranded = visit(page, address, "/routing").locator(".route.stranded")
    expect(stranded).to_contain_text("did you mean 'windows'?")
    stranded.get_by_role("link", name="test").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    act(page, "Priority", "Set priority", Priority="4")
    act(page, "Relabel", "Relabel", Labels="windows")
    assert store.jobs.get(1).priority == 4
    assert windows.run_all() == ["render"]
    expect(page.locator("h1 .badge")).to_have_text("completed")
    assert store.workflows.get(workflow).is_complete


def test_rerun_cancel_and_drain(page, address, store):
    workflow = create(store, job("a"), job("b"), job("c", scheduler="s"))
    player = Player(store, workflow)
    player.claim()
    player.finish("a", outcome=Outcome.FAILED, claim=False)
    visit(page, address, "/workflows/1/runners")
    act(page, "Drain", "Drain")
    act(page, "Rerun", "Rerun")
    assert store.runners.get(player.id).is_draining
    assert statuses(store, workflow)["a"] == "ready"

    visit(page, address, "/jobs/3").get_by_text("scheduler s").wait_for()
    page.get_by_role("button", name="Relabel").click()
    page.keyboard.type("gpu\n")
    expect(page.get_by_role("dialog")).to_contain_text("both 'labels' and 'scheduler'")
    page.keyboard.press("Escape")
    act(page, "Cancel", "Cancel job")
    assert statuses(store, workflow) == {"a": "ready", "b": "ready", "c": "canceled"}
    visit(page, address, "/workflows/1")
    act(page, "Cancel workflow", "Cancel workflow")
    assert store.workflows.get(workflow).is_canceled


def test_a_real_jobs_log_and_plots_are_live(page, address, torc):
    command = (
        f"echo '{MARKUP}'; until [ -e go ]; do sleep 0.05; done; echo more; echo bad >&2; exit 3"
    )
    workflow = torc.create(
        [{"name": "a", "command": command, "resource_requirements": "r"}],
        resource_requirements=[{"name": "r", "num_cpus": 1, "memory": "64m"}],
        resource_monitor={"enabled": True, "sample_interval_seconds": 1},
    )
    torc.start("run", workflow)
    log = visit(page, address, "/jobs/1").locator(".log")
    expect(log).to_have_text(MARKUP)
    expect(page.locator(".plot .line")).to_have_count(2)
    expect(page.locator(".asked")).to_have_text(["asked for 64 MiB", "asked for 1 CPU"])
    (torc.cwd / "go").touch()
    expect(log).to_have_text(f"{MARKUP}\nmore")
    expect(page.locator(".reason")).to_contain_text("failed with exit code 3")
    page.reload()
    expect(log).to_have_text("bad")


def test_the_keyboard_alone_is_enough(page, address, store):
    names = [f"j{i}" for i in range(60)]
    made = graph(*map(job, names), job("sum", names))
    made.sweeps.append(Sweep("j{i}", 0, 60))
    Player(store, store.workflows.create(made)).claim()
    visit(page, address).get_by_role("table").wait_for()

    def press(keys, landmark):
        for key in keys.split():
            page.keyboard.press(key)
        page.locator(landmark).first.wait_for()

    press("j Enter", "text=1–50 of 61")  # noqa: RUF001
    press("]", "text=51–61 of 61")  # noqa: RUF001
    press("/ j 5 9", "text=1 job >> nth=0")
    expect(page.locator("tbody tr")).to_have_count(1)
    press("Escape 3", ".bar.running")
    press("2", ".node.sweep")
    press("j j Enter", "h1:has-text('sum')")
    press("g l", ".route.served")
    press("?", "dialog")
    press("Escape", "body:not(:has(dialog))")
    press("g r", "text=Allocations")


def test_the_theme_follows_the_system_until_it_is_switched(page, address):
    page.emulate_media(color_scheme="dark")
    visit(page, address).get_by_text("No workflows yet").wait_for()
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_an_outage_is_shown_and_heals(page):
    with RedisServer() as redis:
        store = Store(endpoint_from_url(redis.url))
        create(store, job("a"))
        wait_until(lambda: not redis.client.info("persistence")["aof_buffer_length"])
        with serve(store) as address:
            main = visit(page, address)
            expect(main).to_contain_text("no runner is active")
            redis.kill()
            expect(page.locator("#outage")).to_contain_text("The broker is not answering")
            expect(main).to_contain_text("no runner is active")
            expect(visit(page, address, "/runners")).to_contain_text("This page keeps trying")
            redis.start()
            expect(main).to_contain_text("No runner is active")
        expect(page.locator("#outage")).to_contain_text("The dashboard is not answering")


def test_a_costly_view_is_refreshed_less_often(page, address):
    def costly(route):
        route.fulfill(json=route.fetch().json() | {"cpu_ms": 150})

    page.add_init_script("window.rests = []; window.setTimeout = (_, ms) => rests.push(ms);")
    page.route("**/api/workflows?*", costly)
    page.goto(f"{address}#token={TOKEN}")
    assert wait_until(lambda: page.evaluate("rests"))[0] >= 50 * 150


def test_the_table_of_runners_fits_a_small_laptop(page, address, store):
    offer = Offer(Capacity(104, 240_000), ("windows",), create(store), allocation="1234567")
    store.runners.join(offer, 3600)
    page.set_viewport_size({"width": 1100, "height": 700})
    main = visit(page, address, "/runners")
    expect(main.get_by_role("button", name="Drain")).to_be_in_viewport(ratio=1)
    assert main.locator("td.lead small").evaluate("text => text.scrollWidth <= text.clientWidth")
