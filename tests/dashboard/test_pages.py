"""What the views show, and that it can be read, in headless Chromium."""

import shlex
from itertools import pairwise

import pytest

from tests.dashboard.browsing import button, expect, visit
from tests.dashboard.test_plots import end_all, sweep
from tests.dashboard.test_timing import in_stages, let_time_pass
from tests.insight.test_losses import run_out_the_lease, silence
from tests.store.helpers import Player, create, graph, job
from tests.support import wait_until
from torc import Client
from torc.model.attempts import Measures, Outcome
from torc.model.workflow import WorkflowSettings

pytestmark = pytest.mark.slow

PHONE, LAPTOP = {"width": 390, "height": 800}, {"width": 1100, "height": 700}
MARKUP = "<img src=x id=injected>"
_CUT_TEXTS = """(main) => [...main.querySelectorAll("*")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1 && each.clientWidth)
    .filter((each) => getComputedStyle(each).overflowX === "hidden")
    .filter((each) => !each.closest("[title]"))
    .map((each) => each.className)"""


def tile(main, label):
    return main.locator(".tile").filter(has_text=label).locator("b")


def test_a_killed_runner_is_shown_as_lost_with_its_job(page, address, torc, store):
    torc.create([{"name": "long", "command": "sleep 600"}])
    runner = torc.start("run", "--persistent")
    wait_until(lambda: store.jobs.get(1).runner_id)
    runner.kill()
    main = visit(page, address)
    expect(tile(main, "Lost runners")).to_have_text("1")
    tile(main, "Lost runners").click()
    expect(main.locator("td .badge")).to_have_text("lost")
    expect(main.locator(".loss")).to_contain_text("It lost 1 job.")
    main.get_by_role("link", name="long").click()
    expect(main.locator("h1")).to_contain_text("long")


def test_a_runner_whose_machine_died_is_silent_and_then_lost(page, address, store):
    player = Player(store, create(store, job("a")))
    player.claim()
    silence(store, player.id, 50)
    expect(tile(visit(page, address), "Silent runners")).to_have_text("1")
    expect(visit(page, address, "/routing").locator(".wire")).to_have_text("silent")
    main = visit(page, address, "/runners")
    expect(main.locator("td .badge")).to_have_text("silent")
    expect(main.locator(".loss")).to_contain_text("It holds 1 job.")
    run_out_the_lease(store, player.id)
    expect(main.locator(".loss")).to_contain_text("Its lease ran out. It lost 1 job.")


def test_a_limit_links_to_its_holders_and_waiters(page, address, store):
    store.limits.set("vcs", 2, "count")
    sims = (job(f"sim{i}", limits=(("vcs", 1),)) for i in range(5))
    workflow = create(store, *sims, job("unlimited", cpus=8))
    Player(store, workflow, cpus=8).claim()
    main = visit(page, address, "/workflows/1")
    main.get_by_role("link", name="Holders").click()
    limit = main.locator(".counted-limit")
    expect(limit.get_by_role("link")).to_have_text(["sim0", "sim1", "3 jobs of test"])
    expect(limit).to_contain_text("last counted")
    expect(main.locator(".wire")).to_have_text("waiting")
    store.limits.set("vcs", 0)
    expect(limit.locator(".meter")).to_have_text("2 / 0")
    limit.get_by_role("link", name="3 jobs").click()
    expect(main.locator("td.lead a")).to_have_text(["sim2", "sim3", "sim4"])


def test_stages_have_colours_and_times_and_the_critical_path_is_marked(page, address, store):
    workflow = in_stages(store, 500, job("aside", labels=("x",)))
    Player(store, workflow, cpus=64).run_all()
    main = visit(page, address, "/workflows/1/timeline")
    expect(main.locator(".bar.critical")).to_have_count(3)
    fills = "(paths) => paths.map((each) => getComputedStyle(each).fill)"
    assert len(set(main.locator(".load path:not(.failed)").evaluate_all(fills))) == 3
    visit(page, address, "/workflows/1/graph")
    expect(main.locator(".node.critical .time")).to_contain_text(["median"] * 3)
    expect(main.locator(".node:not(.critical) b")).to_have_text("aside")
    expect(main.locator(".edge.critical")).to_have_count(2)


def test_a_partial_tab_is_completed(page, address, store, monkeypatch):
    monkeypatch.setattr("torc.http.dashboard.graph.MOST_TIMED_AT_ONCE", 0)
    Player(store, in_stages(store, 2)).run_all()
    expect(visit(page, address, "/workflows/1/graph").locator(".node.critical")).to_have_count(3)


def test_all_runs_show_after_a_rerun_also_on_a_phone(page, address, store):
    player = Player(store, create(store, job("a"), job("b")), cpus=2, hostname="node-01")
    player.claim()
    let_time_pass(store, 0.3)
    player.finish("a")
    player.finish("b", outcome=Outcome.FAILED)
    Client(store=store).rerun(1)
    Player(store, 1).run_all()
    page.set_viewport_size(PHONE)
    main = visit(page, address, "/workflows/1/timeline")
    expect(main.locator(".summary")).to_contain_text("in 2 runs")
    expect(main.locator(".bar")).to_have_count(3)
    assert main.locator(".track").first.bounding_box()["width"] > 0.8 * PHONE["width"]
    ticks = [each.bounding_box() for each in main.locator(".axis span").all()]
    assert ticks
    assert all(a["x"] + a["width"] <= b["x"] for a, b in pairwise(ticks))
    main.get_by_role("link", name="Run 2", exact=True).click()
    expect(main.locator(".bar")).to_have_count(1)


def test_the_command_for_an_earlier_runs_long_log_prints_that_log(page, address, torc):
    torc.create([{"name": "a", "command": "seq 50000; echo run $TORC_RUN_ID; exit 1"}])
    torc("run", 1)
    torc("rerun", 1, code=1)
    main = visit(page, address, "/jobs/1?attempt=1.1&stream=stdout")
    words = shlex.split(main.locator(".output code").inner_text())
    assert torc(*words[1:]).stdout.endswith("50000\nrun 1\n")


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_a_log_is_in_view_holds_still_and_points_to_stderr(page, address, torc, size):
    wait = "until [ -e go ]; do sleep 0.05; done"
    command = f"seq 90000; {wait}; seq 100000 190000; echo '{MARKUP}' >&2; exit 3"
    torc.start("run", torc.create([{"name": "a", "command": command}]))
    page.set_viewport_size(size)
    main = visit(page, address, "/jobs/1")
    log = main.locator(".log")
    wait_until(lambda: log.text_content().endswith("\n90000\n"))
    expect(log).to_be_in_viewport(ratio=1)

    look = "(log) => [log.scrollTop, log.textContent.slice(0, 99)]"
    log.evaluate("(log) => log.scrollTo(0, 5000)")
    before = log.evaluate(look)
    (torc.cwd / "go").touch()
    expect(main.locator(".errors samp")).to_have_text(MARKUP)
    assert log.evaluate(look) == before
    button(main, "Show newer output").click()
    wait_until(lambda: log.text_content().endswith("\n190000\n"))
    assert log.evaluate("(log) => log.scrollHeight - log.scrollTop - log.clientHeight") < 24
    main.get_by_role("link", name="its stderr").click()
    expect(log).to_have_text(MARKUP)


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_long_names_can_be_read_and_drain_stays_in_view(page, address, store, size):
    long = "long_" * 30
    labels = tuple(f"{i}-{long}" for i in range(6))
    store.limits.set(long, 1)
    made = graph(*(job(long + x, labels=labels, limits=((long, 1),)) for x in "ab"))
    made.settings = WorkflowSettings(long)
    Player(store, store.workflows.create(made), cpus=2, labels=labels, hostname=long).claim()
    page.set_viewport_size(size)
    for path, landmark in {
        "/": "td.share",
        "/routing": ".counted-limit",
        "/workflows/1": ".with-command",
        "/workflows/1/graph": ".node",
        "/workflows/1/timeline": ".who",
        "/jobs/2": ".facts",
        "/runners": "td.pinned",
    }.items():
        main = visit(page, address, path)
        main.locator(landmark).first.wait_for()
        assert main.evaluate(_CUT_TEXTS) == [], path
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
    box = button(main, "Drain").bounding_box()
    assert box["x"] + box["width"] <= size["width"]


def test_results_are_plotted_and_lead_to_their_jobs(page, address, torc, store):
    workflow = sweep(torc, rate=[0.001, 0.01, 1], solver=["adam", MARKUP])
    main = visit(page, address, "/workflows/1/results")
    expect(main).to_contain_text("Nothing to plot")

    def measures(name):
        return Measures(0, metrics=f'{{"loss": {float(name.split("_")[1]) + len(name) / 99}}}')

    end_all(store, workflow, measures)
    expect(main.locator("circle")).to_have_count(6)
    expect(main.locator(".x-tick")).to_have_text(["0.001", "0.01", "0.1", "1"])
    main.get_by_label("coloured by").select_option("solver")
    expect(main.locator(".mean")).to_have_count(2)
    main.get_by_role("combobox", name="against").select_option("solver")
    expect(main.locator(".x-tick")).to_have_text([MARKUP, "adam"])
    page.go_back()
    expect(main.get_by_role("combobox", name="against")).to_have_value("rate")
    main.get_by_label("Log x").uncheck()
    expect(main.locator(".x-tick").nth(1)).to_have_text("0.2")
    page.go_back()
    expect(main.get_by_label("Log x")).to_be_checked()
    assert page.locator("#injected").count() == 0
    main.get_by_role("link", name="The lowest loss").click()
    expect(main.locator("h1")).to_contain_text("fit_0.01_adam")


def test_failures_are_grouped_and_lead_to_their_jobs(page, address, torc, store):
    workflow = sweep(torc, i="1:4")
    end_all(store, workflow, lambda name: Measures(1, tail=MARKUP if name < "fit_4" else "other"))
    main = visit(page, address, "/workflows/1/failures")
    expect(main.locator(".groups > li > div > samp")).to_have_text([MARKUP, "other"])
    main.get_by_role("link", name="3 jobs").click()
    expect(main.locator("td.lead a")).to_have_text(["fit_1", "fit_2", "fit_3"])


def test_flaky_jobs_are_counted_marked_and_listed(page, address, store):
    player = Player(store, create(store, job("shaky"), job("steady")))
    player.claim()
    player.finish("shaky", outcome=Outcome.RETRY)
    player.run_all()
    main = visit(page, address, "/workflows/1/failures")
    expect(main.locator(".summary")).to_contain_text("1 flaky")
    main.get_by_role("link", name="1 flaky job").click()
    expect(main.locator("td.lead a")).to_have_text(["shaky"])
    expect(main.locator("td .badge")).to_have_text(["completed", "flaky"])
