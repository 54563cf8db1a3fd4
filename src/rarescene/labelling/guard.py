"""Keeping other web pages out. They can reach a loopback port through the user's own browser."""

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import JSONResponse

# Any port, since a tunnel through SSH may give it another one.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_LARGEST_BODY = 2**21
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """Middleware. A foreign host means DNS rebinding, and a foreign origin a forged request."""
    host = request.headers.get("host", "")
    origin = request.headers.get("origin", f"http://{host}")
    site = request.headers.get("sec-fetch-site", "none")
    # A link to the page, such as one in a notebook, shows its owner nothing.
    follows_link = request.url.path == "/" and request.method == "GET"
    if not _LOOPBACK.fullmatch(host):
        return _refusal("Open this page as 127.0.0.1 or localhost.", 403)
    if origin != f"http://{host}" or (site not in ("same-origin", "none") and not follows_link):
        return _refusal("Requests from other pages are refused.", 403)
    if int(request.headers.get("content-length", 0)) > _LARGEST_BODY:
        return _refusal("The request is too large.", 413)
    response = await answer(request)
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _refusal(message: str, status: int) -> Response:
    return JSONResponse({"detail": message}, status)
