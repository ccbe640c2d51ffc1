from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.programs import program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def launched():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)
