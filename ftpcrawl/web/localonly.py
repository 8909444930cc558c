"""Keep a website on a loopback address from the pages that its user visits.

Such a page can point its own host name at 127.0.0.1, and the browser then lets it read the
replies (DNS rebinding). Only the Host header tells its requests apart.
"""

import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_REFUSAL = (
    "This website answers only to localhost and to addresses. "
    "Behind a reverse proxy, start it with --prefix: `ftpcrawl serve --prefix /` for the root.\n"
)


class LocalOnly:
    """Starlette's TrustedHostMiddleware takes no pattern for addresses, and gives no advice."""

    def __init__(self, app: ASGIApp, own_name: str) -> None:
        self._app = app
        names = rf"{re.escape(own_name)}|(.+\.)?localhost|[\d.]*|\[.+\]"
        self._is_local = re.compile(rf"({names})(:\d+)?", re.IGNORECASE).fullmatch

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_local = self._is_local(Headers(scope=scope).get("host", ""))
        answer = self._app if is_local else PlainTextResponse(_REFUSAL, 400)
        await answer(scope, receive, send)
