"""Fixtures that open a page in Chromium."""

import shutil

import pytest

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser(need):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "there is no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def visit(browser):
    """Open a file. The test fails on a console error, a dialog, or a request outside the file's folder."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def go(path):
        local = (f"{path.parent.as_uri()}/", "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert faults == []


@pytest.fixture
def download(tmp_path):
    def save(control):
        with control.page.expect_download() as started:
            control.click()
        target = tmp_path / started.value.suggested_filename
        started.value.save_as(target)
        return target

    return save
