"""The state of a site, and the one rule by which any contact with its server changes it."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from typing import Final, Literal, NamedTuple

StateName = Literal["new", "online", "offline", "login", "refused", "replaced"]
NEW: Final = "new"  # nothing has contacted it at this address, with this login
ONLINE: Final = "online"
OFFLINE: Final = "offline"
LOGIN: Final = "login"  # it wants one
REFUSED: Final = "refused"  # ours was refused
REPLACED: Final = "replaced"  # nothing proves that the server at its address is still it
DOWN: Final = (OFFLINE, LOGIN, REFUSED, REPLACED)


class Event(Enum):
    LOGGED_IN = auto()
    PROVED = auto()  # logged in, and the server is proved to be this site
    RECOGNIZED = auto()  # the same, by a crawl
    OTHER_SERVER = auto()  # logged in, and nothing proves it
    UNREACHABLE = auto()
    BUSY = auto()
    ANONYMOUS_REFUSED = auto()
    PASSWORD_MISSING = auto()
    PASSWORD_REFUSED = auto()
    LOGIN_EDITED = auto()
    MOVED = auto()  # by the operator
    SERVER_CHOSEN = auto()  # the operator has accepted the other server


class Stranger(NamedTuple):
    """What a contact has seen of the other server at a site's address."""

    greeting: bytes
    # Some paths near its top, each with its size; a folder's path ends in a slash.
    entries: tuple[tuple[bytes, int | None], ...] | None = None  # None if it did not let us in


class Contact(NamedTuple):
    event: Event
    reason: str | None = None
    stranger: Stranger | None = None


@dataclass(frozen=True)
class State:
    name: StateName = NEW
    reason: str | None = None
    since: datetime | None = None
    last_seen: datetime | None = None
    checked: datetime | None = None  # when it was last contacted, whatever came of it
    is_closed: bool = False  # anonymous access was turned off, and no crawl has got in since

    @property
    def is_down(self) -> bool:
        """True if the site is offline or replaced, wants a login, or refused ours."""
        return self.name in DOWN


_LEADS_TO: dict[Event, StateName] = {
    Event.LOGGED_IN: ONLINE,
    Event.PROVED: ONLINE,
    Event.RECOGNIZED: ONLINE,
    Event.OTHER_SERVER: REPLACED,
    Event.UNREACHABLE: OFFLINE,
    Event.ANONYMOUS_REFUSED: LOGIN,
    Event.PASSWORD_MISSING: LOGIN,
    Event.PASSWORD_REFUSED: REFUSED,
    Event.MOVED: NEW,
    Event.SERVER_CHOSEN: NEW,
}
# Neither a login nor an address can tell one server from another.
_SETTLES_REPLACED = (Event.PROVED, Event.RECOGNIZED, Event.OTHER_SERVER, Event.SERVER_CHOSEN)
_OPERATORS_OWN = (Event.LOGIN_EDITED, Event.MOVED, Event.SERVER_CHOSEN)


def next_state(old: State, contact: Contact, at: datetime) -> State:
    event, reason, _ = contact
    name = _LEADS_TO.get(event)
    if event == Event.LOGIN_EDITED and old.name in (LOGIN, REFUSED):
        name = NEW
    if old.name == REPLACED and event not in _SETTLES_REPLACED:
        name = None
    state = old if event in _OPERATORS_OWN else replace(old, checked=at)
    if event == Event.ANONYMOUS_REFUSED:
        state = replace(state, is_closed=True)
    if not name:
        return state
    if name in (ONLINE, LOGIN):
        is_closed = state.is_closed and event != Event.RECOGNIZED
        state = replace(state, last_seen=at, is_closed=is_closed)
    since = old.since if name == old.name and old.since else at
    return replace(state, name=name, reason=reason, since=since)
