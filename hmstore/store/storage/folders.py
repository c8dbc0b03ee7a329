"""A store's folder as the file system shows it, with what file managers and killed writers leave there."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import unquote

_LITTER = (".ds_store", "desktop.ini", "thumbs.db", "ehthumbs.db", ".directory", "icon\r", "@eadir")
#: Icechunk's own folders, as its specification names them.
_PARTS = ("chunks", "manifests", "snapshots", "transactions", "refs")


def is_litter(path: Path) -> bool:
    """Whether a file manager made this file for its own use."""
    return path.name.casefold() in _LITTER or path.name.startswith("._")


def is_empty(path: Path) -> bool:
    return path.is_dir() and all(map(is_litter, path.iterdir()))


def install(source: Path, target: Path, *, last: str) -> None:
    """Copy a folder's content. `target` appears whole; if it exists, the entry `last` shows that it is.

    Files are made anew, so that the umask and the group of the place where they are to lie decide who may
    write them. A folder that was made for the purpose stays, with the owner and the rights that it was given.
    """
    prepared = target.exists()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Under this name, what a killed process leaves in a prepared folder counts as litter.
    with tempfile.TemporaryDirectory(dir=target if prepared else target.parent, prefix="._") as beside:
        staged = Path(beside, target.name)
        for file in filter(Path.is_file, source.rglob("*")):
            copy = staged / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        if not prepared:
            staged.rename(target)
            return
        # Folders go first: of two processes, the second cannot move one onto the first's.
        for entry in sorted(staged.iterdir(), key=lambda entry: (entry.name == last, entry.is_file())):
            entry.rename(target / entry.name)


def references(folder: Path, kind: str) -> set[str]:
    """The names of the tags or the branches. Icechunk's own listing fails on any other file among them."""
    entries = (folder / "refs").glob(f"{kind}.*/ref.json")
    live = [entry.parent.name for entry in entries if not entry.with_name("ref.json.deleted").exists()]
    return {unquote(name.removeprefix(f"{kind}.")) for name in live}


def locked_parts(folder: Path) -> list[Path]:
    """The folders in a store from which this user cannot delete."""
    parts = [*(folder / name for name in _PARTS), *(folder / "refs").iterdir()]
    return [part for part in parts if part.is_dir() and not os.access(part, os.W_OK)]


def clear_litter(folder: Path) -> None:
    """Icechunk stumbles over litter among its own files whenever it lists them."""
    for entry in [entry for name in _PARTS for entry in (folder / name).rglob("*") if is_litter(entry)]:
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)


def half_written(folder: Path) -> dict[Path, int]:
    """The files that killed writers have left, which Icechunk does not list, and their sizes."""
    sizes = {}
    for file in (file for name in _PARTS for file in (folder / name).glob("*#*")):
        with contextlib.suppress(FileNotFoundError):  # A live writer has finished it.
            sizes[file] = file.stat().st_size
    return sizes
