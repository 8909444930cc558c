"""Whether a site's files may be fetched."""

import pytest

from ftpcrawl.model.sites.access import Obstacle, Who, access
from ftpcrawl.model.sites.state import State
from ftpcrawl.model.sites.traits import Traits
from tests.support.records import site_with


@pytest.mark.parametrize(
    ("who", "state", "downloads", "login_limit", "expected"),
    [
        (Who.READER, "online", 4, None, (None, 4, True)),
        (Who.READER, "new", 4, 2, (None, 2, True)),
        (Who.READER, "online", 1, 2, (None, 1, True)),
        (Who.READER, "offline", 4, None, (None, 4, False)),
        (Who.READER, "refused", 4, None, (None, 4, False)),
        (Who.READER, "replaced", 4, None, (Obstacle.OTHER_SERVER, 4, False)),
        (Who.READER, "online", 0, 2, (Obstacle.NOT_PASSED_ON, 0, False)),
        (Who.READER, "replaced", 0, None, (Obstacle.NOT_PASSED_ON, 0, False)),
        (Who.OPERATOR, "online", 0, None, (None, 0, True)),
        (Who.OPERATOR, "offline", 4, None, (None, 4, False)),
        (Who.OPERATOR, "replaced", 0, None, (Obstacle.OTHER_SERVER, 0, False)),
    ],
)
def test_who_may_fetch(who, state, downloads, login_limit, expected):
    site = site_with(state=State(state), traits=Traits(login_limit=login_limit))
    assert access(site, who, downloads) == expected
