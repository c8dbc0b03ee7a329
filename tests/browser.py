"""Fixtures that open a page in Chromium or Firefox."""

import shutil

import pytest

#: The seconds for which a test waits for a condition. Only one that fails waits so long.
PATIENCE = 60
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# The driver switches off most of Firefox's own network services. With no names resolved, none is left.
_FIREFOX_QUIET = {"network.dns.disabled": True, "network.trr.mode": 5, "browser.region.update.enabled": False}


@pytest.fixture(scope="module")
def browser(need):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "there is no Chromium on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def firefox(need, tmp_path, monkeypatch):
    """The system's own Firefox, which Playwright cannot drive, under Mozilla's Marionette."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    need(path, "there is no Firefox on the PATH")
    from marionette_driver.marionette import Marionette

    # Without this, a release ignores the preference that keeps it from fetching its settings.
    monkeypatch.setenv("MOZ_REMOTE_SETTINGS_DEVTOOLS", "1")
    files = {"workspace": str(tmp_path), "gecko_log": str(tmp_path)}
    driver = Marionette(bin=path, app="fxdesktop", port=0, headless=True, prefs=_FIREFOX_QUIET, **files)
    try:
        driver.start_session()
        yield driver
    finally:
        driver.cleanup()


@pytest.fixture
def visit(browser):
    """Open a file or an address, in a browser profile of its own or else as a tab `beside` another page.

    The test fails on a dialog, a request outside the page's folder, or a console error not `expected`.
    """
    profiles, faults = [], []

    def go(place, *, beside=None, expected=()):
        address = place if isinstance(place, str) else place.as_uri()
        if beside is None:
            profiles.append(browser.new_context(viewport={"width": 1280, "height": 800}))
        page = (beside.context if beside else profiles[-1]).new_page()
        page.set_default_timeout(1000 * PATIENCE)
        local = (f"{address.rpartition('/')[0]}/", "data:", "blob:")

        def on_console(message):
            if message.type == "error" and not message.text.startswith(expected):
                faults.append(message.text)

        page.on("console", on_console)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
        page.goto(address)
        return page

    yield go
    for profile in profiles:
        profile.close()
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
