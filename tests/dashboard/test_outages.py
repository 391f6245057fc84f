"""In Chromium: a broker or a dashboard that is dead or hangs is shown, and nothing happens late."""

import signal
from contextlib import contextmanager

import pytest

from tests.dashboard.browsing import button, expect, open_dialog, visit
from tests.dashboard.serving import TOKEN, serve
from tests.redis_server import RedisServer
from tests.store.helpers import Player, create, job
from torc.store import Store
from torc.store.connection.endpoints import endpoint_from_url

pytestmark = pytest.mark.slow


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextmanager
def dead(redis):
    redis.kill()
    yield
    redis.start()


@pytest.mark.parametrize(
    "outage", [dead, lambda redis: frozen(redis.process)], ids=["dead", "hung"]
)
def test_a_drain_during_an_outage_fails_and_does_not_happen_later(page, outage):
    with RedisServer("--appendfsync", "always") as redis:
        store = Store(endpoint_from_url(redis.url))
        runner = Player(store, None).id
        with serve(store) as address:
            visit(page, address, "/runners")
            dialog = open_dialog(page, "Drain")
            with outage(redis):
                button(dialog, "Drain").click()
                expect(dialog).to_contain_text("broker is not answering, so nothing was changed")
                expect(page.locator("#outage")).to_contain_text("The broker is not answering")
                button(dialog, "Back").click()
            expect(page.locator("#outage")).to_have_text("")
        assert not store.runners.get(runner).is_draining


def test_a_change_is_not_sent_once_its_dialog_is_closed(page, address, store):
    runner, held, sent = Player(store, None).id, [], []
    page.on("request", lambda request: sent.append(request.method))
    visit(page, address, "/runners")
    dialog = open_dialog(page, "Drain")
    page.route("**/api/heartbeat", lambda route: held.append(route))
    with page.expect_request("**/api/heartbeat"):
        button(dialog, "Drain").click()
    button(dialog, "Back").click()
    expect(dialog).to_have_count(0)
    with page.expect_response("**/api/heartbeat"):
        for route in held:
            route.continue_()
    with page.expect_response("**/api/runners?*"):
        pass
    assert "POST" not in sent and not store.runners.get(runner).is_draining


def test_a_change_that_was_held_up_on_its_way_is_refused(page, address, store):
    def held_up(route):
        fields = route.request.post_data_json
        assert store.now() < fields["begin_by"] + 60
        route.continue_(post_data=fields | {"begin_by": fields["begin_by"] - 60})

    runner = Player(store, None).id
    page.route("**/api/drain", held_up)
    visit(page, address, "/runners")
    dialog = open_dialog(page, "Drain")
    button(dialog, "Drain").click()
    expect(dialog).to_contain_text("held up for too long, so nothing was changed")
    assert not store.runners.get(runner).is_draining


def test_a_dashboard_that_hangs_gets_a_banner_that_stays_in_view(page, torc, store):
    create(store, *(job(f"j{i}") for i in range(50)))
    process = torc.start("dashboard", "--port", 0, env={"TORC_DASHBOARD_TOKEN": TOKEN})
    main = visit(page, process.stdout.readline().split()[1], "/workflows/1")
    main.get_by_role("link", name="j49").scroll_into_view_if_needed()
    banner = page.locator("#outage")
    with frozen(process):
        expect(banner).to_contain_text("The dashboard is not answering")
        assert page.evaluate("scrollY") > 1000
        expect(banner).to_be_in_viewport(ratio=1)
    expect(banner).to_have_text("")


def test_a_view_that_never_comes_is_marked_as_old(page, address):
    page.clock.install()
    visit(page, address).get_by_text("No workflows yet").wait_for()
    page.route("**/api/workflows?*", lambda route: None)
    with page.expect_request("**/api/workflows?*"):
        page.evaluate("dispatchEvent(new Event('refresh'))")
    page.clock.fast_forward(9000)
    expect(page.locator("#outage")).to_contain_text("This view is overdue. The figures below")
