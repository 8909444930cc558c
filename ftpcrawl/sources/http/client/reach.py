"""How far inward a server may send us. These functions connect to nothing."""

import ipaddress
from collections.abc import Iterable
from enum import IntEnum

from ftpcrawl.model.source_errors import RefusedError

_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")
# Clouds tell a machine its secrets there, as most do at a link-local address.
_METADATA = {ipaddress.ip_address(each) for each in ("100.100.100.200", "fd00:ec2::254")}


class Reach(IntEnum):
    """From the outside in. A redirect may lead only to the same or a lower one."""

    PUBLIC = 0
    PRIVATE = 1
    LOOPBACK = 2
    LINK_LOCAL = 3

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")


def reach_of(text: str) -> Reach:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT64 or 1 < int(address) < 2**32:
            address = ipaddress.IPv4Address(address.packed[-4:])
        else:
            address = address.ipv4_mapped or address.sixtofour or address
    if address.is_link_local or address in _METADATA:
        return Reach.LINK_LOCAL
    if address.is_loopback or address.is_unspecified:
        return Reach.LOOPBACK
    is_site_local = isinstance(address, ipaddress.IPv6Address) and address.is_site_local
    if address.is_global and not (address.is_multicast or is_site_local):
        return Reach.PUBLIC
    return Reach.PRIVATE


def outermost(addresses: Iterable[str]) -> Reach:
    """Return the reach of a host. One whose addresses only a proxy knows counts as public."""
    return min(map(reach_of, addresses), default=Reach.PUBLIC)


def check_redirect(senders: Iterable[Reach], target: Reach) -> None:
    """Raise RefusedError if the target is further inward than any that has sent us there."""
    if target > (furthest := min(senders)):
        raise RefusedError(f"it redirects from a {furthest} address to a {target} one")


def within(addresses: Iterable[str], furthest: Reach) -> list[str]:
    """Return those of a host's addresses that may be connected to."""
    return [address for address in addresses if reach_of(address) <= furthest]
