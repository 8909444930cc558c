"""What a site's robots.txt allows (RFC 9309). Protego reads it."""

from ftpcrawl.model.source_errors import RefusedError
from ftpcrawl.sources.http.locations import Url

ROBOT_NAME = "ftpcrawl"
MOST_ROBOTS_BYTES = 512_000  # section 2.5
_LONGEST_DELAY_SECONDS = 60


class BlockedError(RefusedError):
    """The site's robots.txt forbids asking for it."""


class Robots:
    def __init__(self, content: bytes) -> None:
        from protego import Protego

        self._rules = Protego.parse(content.decode("utf-8-sig", "replace"))

    @property
    def delay(self) -> float:
        return float(min(self._rules.crawl_delay(ROBOT_NAME) or 0, _LONGEST_DELAY_SECONDS))

    def check(self, url: Url) -> None:
        if not self._rules.can_fetch(url.text, ROBOT_NAME):
            raise BlockedError("it is blocked by robots.txt")
