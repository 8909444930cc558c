"""Send a message through Apprise. Its URLs hold secrets, so no part of one may be in an error."""

import contextlib
import logging
import re
from collections.abc import Iterator
from urllib.parse import unquote

from ftpcrawl.errors import FtpcrawlError, UsageError

_SHORTEST_SECRET = 3


class _Causes(logging.Handler):
    """Apprise tells why it failed only in its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def scheme_of(url: str) -> str:
    """Return the start of the URL, or raise UsageError if Apprise cannot use it."""
    import apprise

    with _listening():
        is_usable = re.fullmatch(r"\w+://\S+", url) and apprise.Apprise().add(url)
    if not is_usable:
        raise UsageError(
            "That is no URL that Apprise can use. Write one such as mailtos://user:password@host, "
            "or jsons://host/path for a webhook."
        )
    return url.partition("://")[0]


def send(url: str, title: str, body: str) -> None:
    import apprise

    with _listening() as causes:
        if apprise.Apprise(url).notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            return
    cause = causes[-1] if causes else "it gave no reason"
    pieces = re.split(r"[/:@?&=]", url.partition("://")[2])
    for piece in sorted({*pieces, *map(unquote, pieces)}, key=len, reverse=True):
        if len(piece) >= _SHORTEST_SECRET:
            cause = cause.replace(piece, "***")
    raise FtpcrawlError(f"The message was not delivered: {cause.rstrip('.')}.")


@contextlib.contextmanager
def _listening() -> Iterator[list[str]]:
    logger, causes = logging.getLogger("apprise"), _Causes()
    logger.propagate = False
    logger.addHandler(causes)
    try:
        yield causes.messages
    finally:
        logger.removeHandler(causes)
