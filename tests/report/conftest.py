import os
from pathlib import Path

import chromium
import pytest

DESKTOP, PHONE = {"width": 1100, "height": 700}, {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    if not chromium.PROGRAM:
        pytest.skip("chromium is not on the PATH; on Debian, `apt install chromium`")
    with chromium.launched() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it has logged an error or asked for anything from elsewhere."""
    context, faults = browser.new_context(viewport=DESKTOP), []
    context.set_default_timeout(120_000)

    def open_page(url):
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        own = (url.partition("?")[0], "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.faults = faults
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def at_each_width():
    """Gives a loop over a phone's width and a desktop's, at which nothing may stick out of the screen.

    Set SCREENSHOTS to a folder to get a picture of each.
    """

    def widths(page, name):
        for size in (PHONE, DESKTOP):
            page.set_viewport_size(size)
            assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{name}-{size['width']}.png"), full_page=True)
            yield size

    return widths
