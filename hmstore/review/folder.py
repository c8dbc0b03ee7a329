"""The review as a folder that opens from disk, for a colleague without Python."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from hmstore import parallel
from hmstore.arguments import public
from hmstore.errors import InputError
from hmstore.review import page, proxies, session
from hmstore.review.gallery import gallery
from hmstore.review.listing import Listing
from hmstore.store import Store

_NOTICE = "SHOWS-FACES.txt"
_OURS = re.compile(r"[0-9a-f]{20}\.(js|mp4|part)")


@public
def write_review(
    store: Store,
    folder: str | os.PathLike[str],
    *,
    sessions: Sequence[str] | None = None,
    worst: int | None = None,
    workers: int | None = None,
) -> Path:
    """Write the review page for all sessions, for those named, or for so many of the worst. Gives its path.

    The folder shows faces. Writing to it again keeps the videos that are still needed and deletes the rest.
    """
    folder, store = Path(folder), store.select()
    entries = Listing(store, sessions=sessions, worst=worst).entries(store)
    _prepare(folder)
    names = [entry["name"] for entry in entries]
    write = partial(_write_session, folder=folder.absolute())
    found = session.findings(store.select(session=names))
    tasks = [(store.select(session=name), found[name]) for name in names]
    written = parallel.run(write, tasks, progress="Copying videos")
    videos = dict(zip(names, written, strict=True))
    _tidy(folder, {entry["data"] for entry in entries} | {proxy.file for own in written for proxy in own})
    types = gallery(store, [name for name in names if videos[name]], lambda name, *_: videos[name])
    (folder / page.GALLERY).write_text(page.gallery_script(types), encoding="ascii")
    (folder / "index.html").write_text(page.render(store, entries), encoding="utf-8")
    return folder / "index.html"


def _prepare(folder: Path) -> None:
    try:
        if (folder / "index.html").exists() and not (folder / _NOTICE).exists():
            raise InputError(f'"{folder}" holds an index.html that is not a review. Choose another folder.')
        (folder / "data").mkdir(parents=True, exist_ok=True)
        notice = f"{page.FOLDER_WARNING}\nOpen index.html in a browser.\n"
        (folder / _NOTICE).write_text(notice, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f'The review cannot be written to "{folder}": {error.strerror}. Choose another folder.'
        ) from error


def _write_session(task: tuple[Store, session.Findings], folder: Path) -> list[proxies.Proxy]:
    """Write a session's script and videos, and give those that could be copied."""
    store, found = task
    if not (folder / _NOTICE).exists():
        raise InputError(f'A dask worker cannot see "{folder}". Choose a folder that every worker shares.')
    planned, problem = session.videos(store)
    copied = []
    for proxy in planned:
        try:
            if not (folder / proxy.file).exists():
                proxies.write(proxy, folder / proxy.file)
            copied.append(proxy)
        except InputError as error:
            problem = session.no_video(error, proxy.camera)
    people = session.people(store, found, drawn=bool(copied))
    script = page.session_script(session.content(store, copied, problem, people))
    (folder / page.session_file(store.sessions[0])).write_text(script, encoding="ascii")
    return copied


def _tidy(folder: Path, needed: set[str]) -> None:
    """Delete what an earlier review left, which may show people who have since withdrawn."""
    for file in (folder / "data").iterdir():
        if _OURS.fullmatch(file.name) and f"data/{file.name}" not in needed:
            file.unlink()
