import shutil

import httpx
import pytest

from tests.dashboard.serving import TOKEN, Api, serve


@pytest.fixture
def address(store):
    with serve(store) as url:
        yield url


@pytest.fixture
def api(address):
    with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {TOKEN}"}) as http:
        yield Api(http)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails the test if a script does, or if the page asks anything of another host."""
    faults = []

    def note_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    def note_message(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    opened = browser.new_page()
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("console", note_message)
    opened.on("request", note_request)
    yield opened
    opened.close()
    assert not faults
