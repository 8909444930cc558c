"""The one rule for whether a site's files may be fetched, and how many at once."""

from enum import Enum, auto
from typing import NamedTuple

from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import REPLACED


class Who(Enum):
    OPERATOR = auto()  # at the command line, or in a program of their own
    READER = auto()  # of the website, logged in or not


class Obstacle(Enum):
    NOT_PASSED_ON = auto()  # the site's `downloads` is 0
    OTHER_SERVER = auto()  # is at its address, and must not be given its login or be believed


class Access(NamedTuple):
    obstacle: Obstacle | None  # None if a fetch may be tried
    most_at_once: int  # to pass on to readers; if 0, not even the stored text of a file is
    is_at_hand: bool  # a fetch may be tried, and the server was not down when last contacted


def access(site: Site, who: Who, downloads: int) -> Access:
    """Return what may be fetched. `downloads` is the site's option, which binds only readers."""
    most = min(downloads, site.traits.login_limit or downloads)
    if who == Who.READER and not most:
        return Access(Obstacle.NOT_PASSED_ON, 0, False)
    if site.state.name == REPLACED:
        return Access(Obstacle.OTHER_SERVER, most, False)
    return Access(None, most, not site.state.is_down)
