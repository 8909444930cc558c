"""The state that each contact leads to, from each state."""

from datetime import timedelta

import pytest

from ftpcrawl.model.sites.state import Contact, Event, State, next_state
from ftpcrawl.model.urls import Address
from tests.support.records import AT, site_with

STATES = "new       online   offline  login    refused  replaced"
TABLE = {
    Event.LOGGED_IN: "online online online online online replaced",
    Event.PROVED: "online online online online online online",
    Event.RECOGNIZED: "online online online online online online",
    Event.OTHER_SERVER: "replaced replaced replaced replaced replaced replaced",
    Event.UNREACHABLE: "offline offline offline offline offline replaced",
    Event.BUSY: "new online offline login refused replaced",
    Event.ANONYMOUS_REFUSED: "login login login login login replaced",
    Event.PASSWORD_MISSING: "login login login login login replaced",
    Event.PASSWORD_REFUSED: "refused refused refused refused refused replaced",
    Event.LOGIN_EDITED: "new online offline new new replaced",
    Event.MOVED: "new new new new new replaced",
    Event.SERVER_CHOSEN: "new new new new new new",
}


@pytest.mark.parametrize("event", Event)
def test_every_transition(event):
    reached = [next_state(State(name), Contact(event), AT).name for name in STATES.split()]
    assert reached == TABLE[event].split()


def after(*events):
    state = State()
    for hour, event in enumerate(events):
        state = next_state(state, Contact(event, f"cause {hour}"), AT + timedelta(hours=hour))
    return state


def test_a_state_has_its_latest_reason_and_the_time_when_it_began():
    state = after(Event.LOGGED_IN, Event.UNREACHABLE, Event.UNREACHABLE)
    hours = [
        (time - AT) // timedelta(hours=1) for time in (state.last_seen, state.since, state.checked)
    ]
    assert (state.reason, hours) == ("cause 2", [0, 1, 2])


@pytest.mark.parametrize("event", Event)
def test_only_a_crawl_that_finds_the_same_site_opens_a_closed_one(event):
    opens = event == Event.RECOGNIZED
    assert after(Event.ANONYMOUS_REFUSED, event).is_closed != opens
    assert after(event).is_closed == (event == Event.ANONYMOUS_REFUSED)


def test_a_site_that_is_back_or_has_moved_starts_afresh():
    down = site_with(state=State("offline"), failures=5, found_at="b")
    back, moved = down.after(Contact(Event.LOGGED_IN), AT), down.moved_to(Address("b"), AT)
    assert (back.failures, back.found_at) == (1, None)
    assert (moved.id, moved.address.name, moved.state.name, moved.found_at) == (
        "a",
        "b",
        "new",
        None,
    )
    assert down.moved_to(Address("a", scheme="ftpes"), AT).state == down.state
