"""Which site, and which of its paths, a name or a URL stands for. An id is only ever looked up."""

from collections.abc import Mapping
from dataclasses import replace

from ftpcrawl.errors import UsageError
from ftpcrawl.model.bases import Base
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.urls import Address, Location, is_url, parse_path, parse_url, split_login


def first_id(address: Address) -> str:
    """Return the id of the first site at this address. A path may follow it, so it has no `/`."""
    return address.server.replace("/", "%2F")


def possible_ids(text: str) -> dict[str, bytes]:
    """Return each id with which the text may begin, the likeliest first, and the path after it."""
    try:
        address, path = parse_url(text)
    except UsageError as error:  # it may still be an id such as `host~2`, perhaps after `ftpes://`
        try:
            login, rest = split_login(text)
        except UsageError:
            raise error from None
        return _cut_at_slashes(f"{login.user}@{rest}" if login.user else rest)
    as_typed = {} if is_url(text.strip()) else _cut_at_slashes(text.strip())
    return as_typed | {first_id(address): path, address.server: path}


def _cut_at_slashes(text: str) -> dict[str, bytes]:
    """An old id has a `/` if its user has."""
    parts = text.split("/")
    cuts = [at for at in range(len(parts), 0, -1) if at == 1 or "@" in parts[at - 1]]
    return {"/".join(parts[:at]): parse_path("/".join(parts[at:])) for at in cuts}


def possible_names(location: Location) -> list[str]:
    """Return the name of each address whose base could hold this path of a server."""
    address, path = location
    return [replace(address, base=Base(on_server=folder)).name for folder in lineage(path)]


def holder(addresses: Mapping[str, Address], location: Location) -> tuple[str, bytes] | None:
    """Return the site with the innermost base that holds a server's path, and its own path."""
    found = [
        (len(address.base.on_server), site_id, path)
        for site_id, address in addresses.items()
        if address.server == location.address.server
        and (path := address.base.to_site(location.path))
    ]
    return max(found)[1:] if found else None
