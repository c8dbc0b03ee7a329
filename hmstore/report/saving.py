"""Write a page so that a failure leaves the earlier one whole."""

import shutil
from pathlib import Path

from hmstore.store import staging


def save(page: str, path: Path) -> None:
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_text(page, encoding="utf-8")
        return
    target = path.resolve()
    with staging(target) as staged:
        staged.write_text(page, encoding="utf-8")
        if target.exists():
            shutil.copymode(target, staged)
