"""Real Chromium for page tests. Import the fixtures: `from browser import chromium, page  # noqa: F401`."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextlib.contextmanager
def launch():
    """The browser that CHROMIUM names, else the one on PATH."""
    path = shutil.which(os.environ.get("CHROMIUM") or "chromium")
    if path is None:
        raise RuntimeError("Chromium was not found; install it, or set CHROMIUM to its path")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*_QUIET, "--disable-gpu"])
        with contextlib.closing(browser):
            yield browser


def watch(page):
    """A list that gathers the page's script errors, dialogs and content security policy violations."""
    problems = []

    def on_console(message):
        if "Content Security Policy" in message.text:
            problems.append(message.text)

    def on_dialog(dialog):
        problems.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", on_console)
    page.on("dialog", on_dialog)
    return problems


@pytest.fixture(scope="module")
def chromium():
    """One a module: Playwright holds the thread's event loop, which other modules' asyncio tests need."""
    with launch() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    """A page with its own cookies. Whatever `watch` gathers fails the test."""
    with contextlib.closing(chromium.new_context(viewport={"width": 1280, "height": 900})) as context:
        context.set_default_timeout(20_000)
        page = context.new_page()
        problems = watch(page)
        yield page
    assert problems == []
