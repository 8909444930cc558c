"""Send a message through Apprise, in a form that its receiver takes and that alerts nobody."""

import contextlib
import logging
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.operations.changes.messages import Message

if TYPE_CHECKING:
    from apprise import NotifyBase

_SHORTEST_SECRET = 3
_MARKUP = 20  # characters that Apprise may put between a title and a body
# What chats take for a mention: @everyone, @name, <@id>, <!channel>, <users/all> and <at>.
_MENTION = re.compile(r"(?i)(?<![^\W_])@|@(?=everyone|here|room|channel|all)|<(?=[!#]|users/|at\b)")
_ZERO_WIDTH_SPACE = "\u200b"


def urls_in(text: str) -> list[str]:
    """Split URLs that have commas or spaces between them, as Apprise does."""
    from apprise.utils.parse import parse_urls

    return list(parse_urls(text))  # type: ignore[no-untyped-call]


def scheme_of(url: str) -> str:
    """Return the start of the URL, or raise UsageError if Apprise cannot use it."""
    with _listening():
        _service(url)
    return url.partition("://")[0]


def send(url: str, message: Message) -> None:
    """Send as much of the message as the receiver takes at once, or raise FtpcrawlError."""
    import apprise

    with _listening() as causes:
        service = _service(url)
        title, body = _fitted(service, message)
        if service.service_name == "JSON":  # what its URL adds or renames is kept
            service.payload_extras = {**message.fields, **service.payload_extras}
        if apprise.Apprise(service).notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            return
    cause = causes[-1] if causes else "it gave no reason"
    pieces = re.split(r"[/:@?&=]", url.partition("://")[2])
    for piece in sorted({*pieces, *map(unquote, pieces)}, key=len, reverse=True):
        if len(piece) >= _SHORTEST_SECRET:
            cause = cause.replace(piece, "***")
    raise FtpcrawlError(f"The message was not delivered: {cause.rstrip('.')}.")


def _service(url: str) -> Any:
    import apprise

    if re.fullmatch(r"\w+://\S+", url) and (service := apprise.Apprise.instantiate(url)):
        return service
    raise UsageError(
        "That is no URL that Apprise can use. Write one such as mailtos://user:password@host, "
        "or jsons://host/path for a webhook."
    )


def _fitted(service: "NotifyBase", message: Message) -> tuple[str, str]:
    """Return a title and a body, and have the service cut whatever is still too long."""
    from apprise import NotifyFormat, OverflowMode
    from apprise.conversion import convert_between

    def quiet(text: str) -> str:
        is_mail = service.service_name == "E-Mail"
        return text if is_mail else _MENTION.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)

    title = quiet(message.title)
    if service.overflow_mode in (OverflowMode.SPLIT, OverflowMode.ATTACH):  # as its URL asks
        return title, quiet(message.body(lambda _: True))
    service.overflow_mode = OverflowMode.TRUNCATE
    has_title_in_body = service.overflow_amalgamate_title or service.title_maxlen <= 0
    sent_as = service.resolve_format(NotifyFormat.TEXT)

    def fits(body: str) -> bool:
        text = f"{title}\n{quiet(body)}" if has_title_in_body else quiet(body)
        if 0 < service.body_max_line_count <= text.count("\n"):
            return False
        sent = convert_between(NotifyFormat.TEXT, sent_as, text)  # type: ignore[no-untyped-call]
        # Others count as JavaScript does, to which an emoji is two characters.
        size = len(sent.encode()) if service.maxlen_in_bytes else len(sent.encode("utf-16")) // 2
        return bool(size + service.body_reserved + _MARKUP <= service.body_maxlen)

    return title, quiet(message.body(fits))


class _Causes(logging.Handler):
    """Apprise tells why it failed only in its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


@contextlib.contextmanager
def _listening() -> Iterator[list[str]]:
    logger, causes = logging.getLogger("apprise"), _Causes()
    logger.propagate = False
    logger.addHandler(causes)
    try:
        yield causes.messages
    finally:
        logger.removeHandler(causes)
