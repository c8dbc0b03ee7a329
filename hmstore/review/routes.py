"""The addresses that a served review answers at."""

import asyncio
import contextlib
import json
import warnings
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiohttp import web

from hmstore.errors import HmstoreError, InputError
from hmstore.privacy import pathless
from hmstore.review import guard
from hmstore.review.desk import Desk, NotServedError
from hmstore.review.workshop import Workshop

#: The most bytes that a request may have: some 15,000 changes.
MAX_REQUEST = 4 * 10**6
#: A browser has six connections to a server. Whole videos would hold them all, and marks would wait.
_LONGEST_RANGE = 4 * 2**20
_SECONDS_BETWEEN_CHORES = 1.0
_KEY = "{key:[0-9a-f]{20}}"


class Routes:
    def __init__(self, desk: Desk, workshop: Workshop, location: str):
        self._desk, self._workshop, self._location = desk, workshop, location
        # Marks are saved in the order in which they came, and wait for nothing else.
        self.saver = ThreadPoolExecutor(1)
        self._ahead: asyncio.Task[None] | None = None

    def application(self, secret: str) -> web.Application:
        app = web.Application(client_max_size=MAX_REQUEST, middlewares=[self._explained])
        guard.protect(app, secret)
        app.cleanup_ctx.append(self._with_chores)
        # The guard has compared the secret, which the router would not do in constant time.
        app.add_routes(
            [
                web.get("/{secret}", self._to_page),
                web.get("/{secret}/", self._page),
                web.get("/{secret}/marks", self._marks),
                web.post("/{secret}/marks", self._save),
                web.get("/{secret}/data/gallery.js", self._gallery),
                web.get(f"/{{secret}}/data/{_KEY}.js", self._session),
                web.get(f"/{{secret}}/data/{_KEY}.mp4", self._video),
                web.get(f"/{{secret}}/data/{_KEY}.progress", self._progress),
            ]
        )
        return app

    @web.middleware
    async def _explained(self, request: web.Request, handler: guard.Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except NotServedError:
            status, message = 404, "The review has no such file. Load the page again."
        except web.HTTPRequestEntityTooLarge:
            status, message = 413, f"A request may have {MAX_REQUEST // 10**6} MB at most. Nothing was saved."
        except (HmstoreError, OSError) as error:
            is_bad = isinstance(error, InputError) and request.method == "POST"
            status, message = 400 if is_bad else 409, self._without_paths(error)
        return web.json_response({"error": message}, status=status)

    def _without_paths(self, error: object) -> str:
        return pathless(str(error).replace(self._location, "The store"))

    async def _to_page(self, request: web.Request) -> web.Response:
        raise web.HTTPFound(f"{request.path}/")

    async def _page(self, _: web.Request) -> web.Response:
        page = await asyncio.to_thread(self._desk.html)
        return web.Response(text=page, content_type="text/html", headers=guard.page_policy(page))

    async def _marks(self, request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(self._desk.marks, request.query.get("since", "")))

    async def _save(self, request: web.Request) -> web.Response:
        saving = self.saver.submit(self._desk.save, *_since_and_changes(await request.read()))
        # A mark is saved even if its tab is closed meanwhile.
        return web.json_response(await asyncio.shield(asyncio.wrap_future(saving)))

    async def _gallery(self, _: web.Request) -> web.Response:
        return _script(await asyncio.to_thread(self._desk.gallery_script))

    async def _session(self, request: web.Request) -> web.Response:
        name = await asyncio.to_thread(self._desk.session_of, _file(request, "js"))
        script, shown = await asyncio.to_thread(self._desk.session_script, name)
        self._workshop.prepare(shown)
        if self._ahead:
            self._ahead.cancel()
        self._ahead = asyncio.create_task(self._prepare_next(name, shown))
        return _script(script)

    async def _prepare_next(self, name: str, shown: list[Any]) -> None:
        # Whatever is wrong with it is said when it is opened.
        with contextlib.suppress(HmstoreError, OSError):
            if following := self._desk.after(name):
                _, coming = await asyncio.to_thread(self._desk.session_script, following)
                self._workshop.prepare([*shown, *coming])

    async def _video(self, request: web.Request) -> web.StreamResponse:
        proxy = await asyncio.to_thread(self._desk.video, _file(request, "mp4"))
        return _ShortRanges(await self._workshop.video(proxy), headers={"Content-Type": "video/mp4"})

    async def _progress(self, request: web.Request) -> web.Response:
        proxy = await asyncio.to_thread(self._desk.video, _file(request, "mp4"))
        state = self._workshop.progress(proxy)
        if "problem" in state:
            state["problem"] = self._without_paths(state["problem"])
        return web.json_response(state)

    async def _with_chores(self, _: web.Application) -> AsyncIterator[None]:
        chores = [asyncio.create_task(chore()) for chore in (self._tidy, self._renew)]
        yield
        for task in filter(None, [*chores, self._ahead]):
            task.cancel()

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_CHORES)
            if files := self._workshop.files:
                with contextlib.suppress(HmstoreError, OSError):
                    self._workshop.drop(await asyncio.to_thread(self._desk.withdrawn, files))
                    self._workshop.make_room()

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_CHORES)
            try:
                await asyncio.to_thread(self._desk.renewal.run_if_idle)
            except (HmstoreError, OSError) as error:
                warnings.warn(f"The derived variables stay out of date for now. {error}", stacklevel=1)


class _ShortRanges(web.FileResponse):
    """Answers a request for all that follows a byte with the first part of it, as RFC 9110 allows."""

    async def prepare(self, request: web.BaseRequest) -> Any:
        with contextlib.suppress(ValueError):
            asked = request.http_range
            if asked.start is not None and asked.start >= 0 and asked.stop is None:
                headers = request.headers.copy()
                headers["Range"] = f"bytes={asked.start}-{asked.start + _LONGEST_RANGE - 1}"
                request = request.clone(headers=headers)
        return await super().prepare(request)


def _file(request: web.Request, ending: str) -> str:
    return f"data/{request.match_info['key']}.{ending}"


def _script(text: str) -> web.Response:
    return web.Response(text=text, content_type="text/javascript")


def _since_and_changes(body: bytes) -> tuple[str, list[dict[str, Any]]]:
    try:
        sent = json.loads(body)
        json.dumps(sent, ensure_ascii=False).encode()  # JSON can hold half of an emoji, and a store cannot.
    except (ValueError, RecursionError) as error:
        raise InputError("The request is not JSON of whole characters. Nothing was saved.") from error
    changes = sent.get("changes") if isinstance(sent, dict) else None
    if not isinstance(changes, list) or not all(isinstance(change, dict) for change in changes):
        raise InputError('The request needs "changes": a list of marks.')
    return str(sent.get("since", "")), changes
