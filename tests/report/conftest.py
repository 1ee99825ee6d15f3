import chromium
import pytest


@pytest.fixture(scope="module")
def browser():
    if not chromium.PROGRAM:
        pytest.skip("chromium is not on the PATH; on Debian, `apt install chromium`")
    with chromium.launched() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it has logged an error or asked for anything from elsewhere."""
    context, faults = browser.new_context(viewport={"width": 1100, "height": 700}), []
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
