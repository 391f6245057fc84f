"""What the browser tests share."""

import pytest

from tests.dashboard.serving import TOKEN
from tests.support import TIMEOUT

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=TIMEOUT * 1000)


def visit(page, address, path="/", token=TOKEN):
    if not page.url.startswith(address):
        page.goto(f"{address}#token={token}")
        page.wait_for_url(f"{address}#/")
    page.goto(f"{address}#{path}")
    return page.locator("main")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def open_dialog(page, name):
    button(page.locator("main"), name).click()
    return page.get_by_role("dialog")


def act(page, name, confirm, **fields):
    dialog = open_dialog(page, name)
    for label, value in fields.items():
        dialog.get_by_label(label).fill(value)
    button(dialog, confirm).click()
    expect(dialog).to_have_count(0)
