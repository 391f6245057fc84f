"""The dashboard on a large workflow, in headless Chromium."""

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
from torc.model.resources import Capacity

_VIEWS = {
    "workflows": "/",
    "routing": "/routing",
    "runners": "/runners",
    "jobs": "/workflows/1",
    "graph": "/workflows/1/graph",
    "timeline": "/workflows/1/timeline",
    "one job": "/jobs/1",
}
_IS_DRAWN = """() =>
    document.querySelector('main h1') && !document.querySelector('[aria-label=Loading]')"""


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


def _open(page: Any, path: str) -> None:
    """As from a bookmark: the page loads anew."""
    address = page.url.partition("#")[0]
    page.goto("about:blank")
    page.goto(f"{address}#{path}")
    page.wait_for_function(_IS_DRAWN)


@benchmark
def views(bench: Bench) -> None:
    count = bench.size(100_000)
    with Sandbox() as sandbox:
        stranded = sweep(count // 10, "true", "post", labels=["x"], depends_on=["job_{i}"])
        workflow = sandbox.create([sweep(count - count // 10, "true"), stranded])
        Player(sandbox.store, workflow, Capacity(64)).finish_all()

        def visit_all() -> dict[str, float]:
            with _signed_in(sandbox) as page:
                return {name: timed(_open, page, path) for name, path in _VIEWS.items()}

        seconds = bench.medians({"all": visit_all})["all"]
    bench.show(f"Opening a view, with {count:,} jobs", "s", seconds)
    bench.goal("slowest view, s", max(seconds.values()), at_most=1)


@benchmark
def drag(bench: Bench) -> None:
    count = bench.size(100_000)

    def rate(path: str | None) -> float:
        with Sandbox() as sandbox:
            waiting = sweep(count - count // 10, "true", "post", labels=["x"])
            workflow = sandbox.create([sweep(count // 10, "/bin/true"), waiting])
            run = partial(
                sandbox.torc, "run", workflow, "--num-cpus", SLOTS, "--idle-timeout", 0.01
            )
            if path is None:
                seconds = timed(run)
            else:
                with _signed_in(sandbox) as page:
                    _open(page, path)
                    seconds = timed(run)
            sandbox.check_completed(count // 10)
        return count // 10 / seconds

    paths = {"none": None} | {name: _VIEWS[name] for name in ("jobs", "timeline")}
    rates = bench.medians({name: partial(rate, path) for name, path in paths.items()})
    bench.show("A runner on the same machine, by the view that is open", "jobs/s", rates)
