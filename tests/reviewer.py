"""What a reviewer does on the review page, and the two ways in which it reaches them."""

import time

from browser import PATIENCE
from click.testing import CliRunner

import hmstore as hm
from hmstore.cli import main

#: What the console says of a request that fails.
FAILED_REQUEST = ("Failed to load resource", "Refused to execute script from")
HOSTILE = ["<script>alert(1)</script>", "../x", '=1+1,"é"']


def expect(locator):
    # The server's tests share this module's fixtures, and also run where there is no Playwright.
    from playwright import sync_api

    return sync_api.expect(locator)


def command(*arguments):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def in_force(store, *columns):
    """The store's marks as sorted tuples, with None for the session's end."""
    marks = hm.open(store).marks()[list(columns)]
    return sorted(marks.astype(object).where(marks.notna(), None).itertuples(index=False, name=None), key=str)


class Reviewer:
    def __init__(self, page, name=None):
        self.page = page
        self.marks, self.status = page.locator("#marks .what"), page.locator("#status")
        self.loaded()
        if name:
            self.type("Your name", name)

    def loaded(self, name=None):
        if name:
            expect(self.page.locator("#name")).to_have_text(name)
        expect(self.page.locator("#play")).to_be_enabled()

    def reload(self):
        self.page.reload()
        self.loaded()

    def until(self, condition):
        """Wait for a function or a script. Playwright's waiting needs `eval`, which the server forbids."""
        deadline = time.monotonic() + PATIENCE
        while not (condition() if callable(condition) else self.page.evaluate(condition)):
            assert time.monotonic() < deadline, condition
            self.page.wait_for_timeout(50)

    def until_picture_of(self, seconds):
        at_rest = "!video.seeking && nextTime === null && shown !== null"
        is_shown = f"({{ video, nextTime, shown }}) => {at_rest} && Math.abs(shown - {seconds}) < 0.02"
        self.until(f"player.screens.length && player.screens.every({is_shown})")

    def press(self, keys):
        for key in keys.split():
            self.page.keyboard.press(key)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, *names):
        for name in names:
            self.button(name).click()

    def type(self, field, text):
        by_label = self.page.get_by_label(field, exact=True)
        by_label.or_(self.page.get_by_placeholder(field, exact=True)).fill(text)
        self.press("Enter")

    def row(self, name):
        return self.page.locator("#sessions li").filter(has=self.page.get_by_text(name, exact=True))

    def open(self, name):
        self.row(name).click()
        self.loaded(name)

    def lane(self, spouse, shows="motion"):
        return self.page.locator(f'#lanes [data-spouse="{spouse}"][data-shows="{shows}"] .track')

    def _point_at(self, track, seconds, steps=1):
        box, shown = track.bounding_box(), self.page.evaluate("timeline.shown")
        share = (seconds - shown["start"]) / (shown["end"] - shown["start"])
        self.page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2, steps=steps)

    def drag(self, track, start, end):
        self._point_at(track, start)
        self.page.mouse.down()
        self._point_at(track, end, steps=2)
        self.page.mouse.up()

    def seek(self, seconds):
        self.drag(self.page.locator("#ruler"), seconds, seconds)

    def leave(self):
        """Go away, so that the page does not ask a server that has stopped."""
        self.page.goto("about:blank")

    def sees(self, *marks):
        expect(self.marks).to_have_text(list(marks))


class Served:
    """`hmstore review STORE`."""

    stored = "saved"

    def __init__(self, store):
        self.store, self.server = store, None

    def start(self, **options):
        self.stop()
        self.server = hm.review.serve(hm.open(self.store), browser=False, reviewer="login", **options)
        return self.server.url

    def stop(self):
        if self.server:
            self.server.stop()
        self.server = None

    def save(self, reviewer):
        expect(reviewer.page.locator("#saving")).to_have_text("All saved in the store")


class Folder:
    """`hmstore review STORE -o DIR`, a download, and `hmstore exclude`."""

    stored = "applied"

    def __init__(self, store, download):
        self.store, self._download = store, download

    def start(self, *, sessions=None, worst=None):
        options = ["--sessions", ",".join(sessions)] if sessions else []
        options += ["--worst", worst] if worst else []
        command("review", self.store, "-o", self.store.parent / "review", "--workers", 1, *options)
        return self.store.parent / "review" / "index.html"

    def stop(self):
        """A folder has nothing running."""

    def save(self, reviewer):
        file = self._download(reviewer.button("Download"))
        assert "left out" not in command("exclude", self.store, file, "--workers", 1)
        return file
