"""The dashboard on a large workflow, in headless Chromium."""

import json
import random
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchmarks.harness import SLOTS, Bench, benchmark, timed
from benchmarks.players import Player
from benchmarks.sandbox import Sandbox, sweep
from tests.support import wait_until
from torc.model.attempts import Claim, Measures, Outcome, Report
from torc.model.resources import Capacity

_VIEWS = {
    "workflows": ("/", "table"),
    "routing": ("/routing", ".route"),
    "runners": ("/runners", ".card"),
    "jobs": ("/workflows/1", "table"),
    "graph": ("/workflows/1/graph", ".node"),
    "timeline": ("/workflows/1/timeline", ".tabs"),
    "one job": ("/jobs/1", ".facts"),
}
"""Each view's address, and an element that shows that it has been drawn."""
_VIEWS_OF_RESULTS = {
    "results": ("/workflows/2/results", "circle"),
    "failures": ("/workflows/2/failures", ".groups"),
    "timeline of two stages": ("/workflows/2/timeline", ".load"),
}
_CRITICAL_PATH = ("/workflows/2/graph", ".node.critical")
_FAILING_SHARE = 0.05


@contextmanager
def _signed_in(sandbox: Sandbox) -> Iterator[Any]:
    """A page of a dashboard that has just started, and so has nothing cached."""
    from playwright.sync_api import sync_playwright

    with sandbox.start("dashboard", "--port", 0) as server, sync_playwright() as playwright:
        try:
            link = wait_until(lambda: re.search(r"http\S+", sandbox.messages.read_text()))[0]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(link)
            page.wait_for_url("**/#/")
            yield page
        finally:
            server.terminate()


def _open(page: Any, path: str, landmark: str) -> None:
    """As from a bookmark: the page loads anew."""
    address = page.url.partition("#")[0]
    page.goto("about:blank")
    page.goto(f"{address}#{path}")
    page.wait_for_selector(landmark, state="attached")


def _add_results(sandbox: Sandbox, count: int) -> None:
    """Run two stages, whose jobs wait for each other in pairs, write metrics and at times fail."""
    fits = sweep(count // 2, "true", "fit", depends_on=["prepare_{i}"])
    workflow = sandbox.create([sweep(count // 2, "true", "prepare"), fits])
    session, rng = Player(sandbox.store, workflow, Capacity(64)).session, random.Random(0)

    def report(claim: Claim) -> Report:
        if claim.name.startswith("fit") and rng.random() < _FAILING_SHARE:
            return Report(claim, Outcome.FAILED, Measures(1, tail=f"error at {claim.job_id} ns"))
        metrics = json.dumps({"loss": rng.random(), "accuracy": rng.random()})
        return Report(claim, Outcome.COMPLETED, Measures(0, metrics=metrics))

    claims: list[Claim] = []
    while not sandbox.store.workflows.get(workflow).is_complete:
        sandbox.store.maintain()
        claims = session.exchange(list(map(report, claims))).claims


@benchmark
def views(bench: Bench) -> None:
    count = bench.size(100_000)
    with Sandbox() as sandbox:
        stranded = sweep(count // 10, "true", "post", labels=["x"], depends_on=["job_{i}"])
        workflow = sandbox.create([sweep(count - count // 10, "true"), stranded])
        Player(sandbox.store, workflow, Capacity(64)).finish_all()
        _add_results(sandbox, count)

        def visit_all() -> dict[str, float]:
            with _signed_in(sandbox) as page:
                every_view = (_VIEWS | _VIEWS_OF_RESULTS).items()
                return {name: timed(_open, page, *view) for name, view in every_view}

        def find_path() -> float:
            with _signed_in(sandbox) as page:
                return timed(_open, page, *_CRITICAL_PATH)

        seconds, path_seconds = bench.medians({"all": visit_all, "path": find_path}).values()
    bench.show(f"Opening a view, with {count:,} jobs", "s", seconds)
    bench.goal("slowest view, s", max(seconds.values()), at_most=1)
    bench.show("Until the critical path is marked", "s", {"graph": path_seconds})


@benchmark
def drag(bench: Bench) -> None:
    count = bench.size(100_000)

    def rate(view: tuple[str, str] | None) -> float:
        with Sandbox() as sandbox:
            waiting = sweep(count - count // 10, "true", "post", labels=["x"])
            workflow = sandbox.create([sweep(count // 10, "/bin/true"), waiting])
            run = partial(
                sandbox.torc, "run", workflow, "--num-cpus", SLOTS, "--idle-timeout", 0.01
            )
            if view is None:
                seconds = timed(run)
            else:
                with _signed_in(sandbox) as page:
                    _open(page, *view)
                    seconds = timed(run)
            sandbox.check_completed(count // 10)
        return count // 10 / seconds

    shown = {"none": None} | {name: _VIEWS[name] for name in ("jobs", "timeline")}
    rates = bench.medians({name: partial(rate, view) for name, view in shown.items()})
    bench.show("A runner on the same machine, by the view that is open", "jobs/s", rates)
