"""Who may talk to the review's server, and what a browser may do with its answers."""

import base64
import hashlib
import hmac
import re
from collections.abc import Awaitable, Callable

from aiohttp import web

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

# Any port, since a tunnel's end has its own. Another name for this address is a site's attempt to read it.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_INLINE_SCRIPT = re.compile(r"<script[^>]*>(.*?)</script>", re.DOTALL)
_POLICY = "Content-Security-Policy"
_NOTHING = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = {
    _POLICY: _NOTHING,
    # Faces must not stay in a browser's cache on disk.
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def protect(app: web.Application, secret: str) -> None:
    """Let an application answer only its own page, at a path that starts with the secret."""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host):
            raise web.HTTPForbidden(
                text="Open the review at 127.0.0.1 or localhost, if need be by an SSH tunnel."
            )
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="The review does not answer other sites.")
        given = request.rel_url.raw_path.removeprefix("/").partition("/")[0]
        if not hmac.compare_digest(given.encode(errors="replace"), secret.encode()):
            raise web.HTTPForbidden(
                text="Open the whole address that `hmstore review` printed. Each start has a new one."
            )
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        response.headers["Server"] = "hmstore"

    app.middlewares.insert(0, admit)
    app.on_response_prepare.append(add_headers)


def page_policy(page: str) -> dict[str, str]:
    """The header by which a page may run its own scripts, and load nothing from elsewhere."""
    digests = (hashlib.sha256(script.encode()).digest() for script in _INLINE_SCRIPT.findall(page))
    scripts = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    allowed = "style-src 'unsafe-inline'; img-src data:; media-src 'self'; connect-src 'self'"
    return {_POLICY: f"{_NOTHING}; script-src 'self' {scripts}; {allowed}"}
