import pytest
from playwright.sync_api import expect

from tests.browser.launching import launched

expect.set_options(timeout=30_000)


# For one module only: Playwright leaves an event loop running, in which Django refuses to query.
@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def new_browser(chromium):
    """Any script error, or breach of the content security policy, fails the test."""
    contexts, problems = [], []

    def note(message):
        if "Content Security Policy" in message.text:
            problems.append(message.text)

    def new(**options):
        context = chromium.new_context(**{"viewport": {"width": 1400, "height": 800}} | options)
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("console", note)
        contexts.append(context)
        return context

    yield new
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def visit(new_browser, shared_server, owner_cookie):
    """Opens a page of the shared server as its owner."""

    def open_page(path, **options):
        context = new_browser(**options)
        name, value = owner_cookie.split("=")
        context.add_cookies([{"name": name, "value": value, "url": shared_server.url}])
        page = context.new_page()
        page.goto(f"{shared_server.url}/o/default/{path}")
        expect(page.locator("#connection")).to_have_text("Live")
        return page

    return open_page
