"""Fixtures that open a page in Chromium or Firefox."""

import os
import shutil

import pytest

_PATIENCE = 20_000
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# Firefox's own services stay off the network.
_FIREFOX_QUIET = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "browser.region.update.enabled": False,
    "browser.region.network.url": "",
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "toolkit.telemetry.enabled": False,
}


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=_PATIENCE)
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def browser(need, playwright):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "there is no Chromium on the PATH")
    return playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture(scope="module")
def firefox(need, playwright):
    """The system's own Firefox, which this channel drives by WebDriver BiDi."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    need(path, "there is no Firefox on the PATH")
    # A release heeds `services.settings.server` only with this variable.
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=path, firefox_user_prefs=_FIREFOX_QUIET, env=environment
    )


@pytest.fixture
def visit(browser):
    """Open a file or an address, in a browser profile of its own or else as a tab `beside` another page.

    The test fails on a dialog, a request outside the page's folder, or a console error that is not `expected`.
    """
    profiles, faults = [], []

    def go(place, *, beside=None, expected=()):
        address = place if isinstance(place, str) else place.as_uri()
        if beside is None:
            profiles.append(browser.new_context(viewport={"width": 1280, "height": 800}))
        page = (beside.context if beside else profiles[-1]).new_page()
        page.set_default_timeout(_PATIENCE)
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
