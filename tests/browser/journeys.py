"""What the journeys share: each is walked in one page that logs no error and is loaded once."""

from contextlib import contextmanager

from playwright.sync_api import expect

PASSWORD = "a long enough one"


@contextmanager
def without_errors(context):
    """Gives a new page. A request that fails is an error in its console too."""
    page, errors = context.new_page(), []

    def note(message):
        if message.type == "error":
            errors.append(f"{message.text} ({message.location['url']})")

    page.on("console", note)
    yield page
    assert not errors, errors


@contextmanager
def without_reloading(page):
    expect(page.locator("#connection")).to_have_text("Live")
    loaded = []
    page.on("request", lambda asked: asked.is_navigation_request() and loaded.append(asked.url))
    yield
    assert not loaded, loaded


def enter(page, email):
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(PASSWORD)


def follow(page, name, within="#main"):
    page.locator(within).get_by_role("link", name=name, exact=True).click()


def go_to(page, name):
    """By the navigation, whose links may end in a count."""
    page.locator("#navigation").get_by_role("link", name=name).click()
    expect(page.locator("#main h1").first).to_have_text(name)
