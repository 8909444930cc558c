"""Sites for the tests of pure rules."""

from datetime import UTC, datetime

from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import Address

AT = datetime(2026, 1, 1, tzinfo=UTC)


def paths(text):
    return tuple(path.encode() for path in text.split())


def site_with(user="", **fields):
    """Any field that holds paths may be given as text, with spaces between them."""
    for name in ("starts", "provisional_starts", "published", "chosen_folders"):
        if isinstance(fields.get(name), str):
            fields[name] = paths(fields[name])
    usual = {"address": Address("a", user=user), "added": AT, "starts": (b"/",)}
    return Site("a", **usual | fields)
