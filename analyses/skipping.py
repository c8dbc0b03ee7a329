"""How an analysis says that it cannot run, and what would let it."""

import shlex
from collections.abc import Mapping

from hmstore.errors import NotEnoughDataError


class CannotRunError(NotEnoughDataError):
    """A `reason` in plain words, and the exact `lines` that the catalog's `file` needs.

    Use the store's own names in the lines, and leave them out where only more data would help. `options`
    are those of `hmstore report` that would run it instead, such as "--group session". The report and the
    command line show the lines as a block, followed by the command.

        raise CannotRunError(
            "The longest session lasts 21 s, and a window with its lags needs 35 s.",
            lines="[analyses.dyads]\\nwindow = 10\\nstep = 5\\nmax_lag = 2",
        )
    """

    def __init__(self, reason: str, lines: str = "", file: str = "catalog.toml", options: str = "") -> None:
        super().__init__(reason, lines, file, options)
        self.reason, self.lines, self.file, self.options = reason, lines, file, options

    def __str__(self) -> str:
        return self.text()

    def text(self, group: str = "group", *, last: bool = True) -> str:
        """The reason and the fix, for a report with this `--group`. The `last` says how to run it again."""
        text, again = self.reason, "" if group == "group" else f" --group {shlex.quote(group)}"
        if self.lines:
            asked = "Add this to" if self.file.endswith(".toml") else "Give rows like these in"
            text += f"\n{asked} {self.file}:\n{_block(self.lines)}"
        if self.lines and last:
            text += "\nThen run this, with your catalog's folder and your store:"
            text += f"\n    hmstore run CATALOG STORE{again}"
        if self.options:
            text += f"\n{'Or else run' if self.lines else 'Run'}:\n    hmstore report STORE {self.options}"
        return text


def reasons(skipped: Mapping[str, Exception], group: str) -> dict[str, str]:
    """Each error's text. The command that runs everything again comes once, after the last lines to add."""
    fixable = {title: error for title, error in skipped.items() if isinstance(error, CannotRunError)}
    last = next((title for title in reversed(fixable) if fixable[title].lines), None)
    texts = {title: error.text(group, last=title == last) for title, error in fixable.items()}
    return {title: texts.get(title, str(error)) for title, error in skipped.items()}


def _block(lines: str) -> str:
    return "\n".join(f"    {line}" for line in lines.splitlines())
