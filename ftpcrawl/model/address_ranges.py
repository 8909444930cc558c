"""Ranges of addresses, and which of them may be scanned. Nothing here can connect."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

from ftpcrawl.errors import UsageError

LARGEST_UNDECLARED = 2**16
LARGEST = 2**24
_MOST_PROBES, _MOST_PORTS = 4 * LARGEST, 16_384
_MOST_SPANS_IN_SLICE = 500  # a slice travels as one argument of a command
_OCTET = r"(?:\d+(?:-\d+)?|\*)"
_LOOKS_LIKE_RANGE = re.compile(
    rf"[\d.]+/[\d.]+|[\da-f]*:[\da-f]*:[\da-f:.]*/\d+|[\d.]+ ?[-–] ?[\d.]+|{_OCTET}(?:\.{_OCTET})+",
    re.IGNORECASE,
)
_IPV6 = 2**128  # added to an IPv6 address, to put both families on one line of numbers


class Span(NamedTuple):
    first: int
    last: int


def number_of(address: IPv4Address | IPv6Address) -> int:
    if isinstance(address, IPv6Address):
        return int(address.ipv4_mapped) if address.ipv4_mapped else int(address) + _IPV6
    return int(address)


def address_of(number: int) -> str:
    return str(IPv6Address(number - _IPV6) if number >= _IPV6 else IPv4Address(number))


def _span(network: str) -> Span:
    parsed = ip_network(network, strict=False)
    first = int(parsed.network_address) + (_IPV6 if parsed.version == 6 else 0)
    return Span(first, first + parsed.num_addresses - 1)


_PRIVATE = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 127.0.0.0/8 ::1/128 fc00::/7"
# Link-local (where clouds keep their metadata), multicast, and whatever is not one host's own.
_NEVER = "169.254.0.0/16 224.0.0.0/3 0.0.0.0/8 fe80::/10 ff00::/8 ::/128 ::ffff:0:0/96"
_NEVER += " 100.100.100.200 fd00:ec2::254"  # the metadata of Alibaba's and Amazon's clouds
_PRIVATE_SPANS, _NEVER_SPANS = (list(map(_span, text.split())) for text in (_PRIVATE, _NEVER))


@dataclass(frozen=True)
class Range:
    text: str
    spans: tuple[Span, ...]

    @property
    def size(self) -> int:
        return sum(last - first + 1 for first, last in self.spans)


def looks_like_range(text: str) -> bool:
    """Rather than like a host. One address is a host."""
    return bool(_LOOKS_LIKE_RANGE.fullmatch(text) and re.search("[-–/*]", text))


def parse_range(text: str) -> Range:
    text = text.strip().replace("–", "-").replace(" ", "")
    try:
        spans = tuple(_parse(text))
        if any(first > last for first, last in spans):
            raise ValueError
    except ValueError:
        raise UsageError(
            f"{text!r} is not a range like 10.1.0.0/16, 10.1.2.3-40, 10.1.2.3-10.1.4.5 or 10.1.*.*"
        ) from None
    return Range(text, spans)


def parse_ranges(text: str) -> list[Range]:
    return [
        parse_range(part) for part in re.sub(" ?([-–]) ?", r"\1", text).replace(",", " ").split()
    ]


def _parse(text: str) -> Iterator[Span]:
    start, dash, end = text.partition("-")
    if "/" in text:
        yield _span(text)
    elif ":" in text or (dash and start.count(".") == end.count(".") == 3):
        first, last = ip_address(start), ip_address(end if dash else start)
        if first.version != last.version:
            raise ValueError
        yield Span(number_of(first), number_of(last))
    elif re.fullmatch(rf"{_OCTET}(?:\.{_OCTET}){{3}}", text, re.ASCII):
        octets = [(0, 255) if o == "*" else _ends(o) for o in text.split(".")]
        tail = 4  # the octets from this one on are together one run of addresses
        while tail > 1 and octets[tail - 1] == (0, 255):
            tail -= 1
        heads = [range(low, high + 1) for low, high in octets[: tail - 1]]
        if math.prod(map(len, heads)) > LARGEST_UNDECLARED:
            raise ValueError
        for head in itertools.product(*heads):
            ends = (
                bytes([*head, *(octet[side] for octet in octets[tail - 1 :])]) for side in (0, 1)
            )
            yield Span(*map(int.from_bytes, ends))
    else:
        raise ValueError


def _ends(octet: str) -> tuple[int, int]:
    low, _, high = octet.partition("-")
    # Other programs read a leading zero as octal.
    if not int(low) <= int(high or low) <= 255 or re.search(r"\b0\d", octet):
        raise ValueError
    return int(low), int(high or low)


def parse_ports(text: str) -> list[int]:
    ports: list[int] = []
    for part in text.replace(",", " ").split() or [""]:
        ends = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", part)
        if not ends or not 0 < int(ends[1]) <= int(ends[2] or ends[1]) < 65_536:
            raise UsageError(
                f"ports must be numbers from 1 to 65535, as in 21,2121-2123, not {part!r}."
            )
        ports += range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    return list(dict.fromkeys(ports))


def check_allowed(wanted: Range, declared: Sequence[Range], ports: int = 1) -> None:
    """Raise UsageError unless the range is the operator's to scan."""
    if not merged(wanted.spans, without=_NEVER_SPANS):
        raise UsageError(
            f"{wanted.text} is link-local, multicast or reserved, and is never probed."
        )
    if wanted.size > LARGEST:
        raise UsageError(f"{wanted.text} has more than the limit of {LARGEST:,} addresses.")
    if wanted.size * ports > _MOST_PROBES or ports > _MOST_PORTS:
        raise UsageError(f"{wanted.text} has too many addresses and ports for one scan.")
    if declared:
        own = [span for network in declared for span in network.spans]
        cause = "is outside your declared networks" if merged(wanted.spans, without=own) else ""
    elif merged(wanted.spans, without=_PRIVATE_SPANS):
        cause = "has public addresses"
    else:
        cause = "is larger than a /16" if wanted.size > LARGEST_UNDECLARED else ""
    if cause:
        raise UsageError(
            f"{wanted.text} {cause}; if it is yours, run `ftpcrawl ranges declare '{wanted.text}'`."
        )


def merged(spans: Iterable[Span], without: Iterable[Span] = ()) -> list[Span]:
    """The same addresses, each once and in order, less those of `without`."""
    holes = sorted(without, reverse=True)
    result: list[Span] = []
    position = 0  # all before it is dealt with
    for first, last in sorted(spans):
        position = max(position, first)
        while position <= last:
            if holes and holes[-1].first <= position:
                position = max(position, holes.pop().last + 1)
            else:
                end = min(last, holes[-1].first - 1) if holes else last
                result.append(Span(position, end))
                position = end + 1
    return result


class Targets:
    """What a scan probes: for each port, its addresses."""

    def __init__(
        self, ranges: Iterable[tuple[Range, Sequence[int]]], excluded: Iterable[Range]
    ) -> None:
        holes = [*_NEVER_SPANS, *(span for each in excluded for span in each.spans)]
        by_port: dict[int, list[Span]] = {}
        for each, ports in ranges:
            for port in ports:
                by_port.setdefault(port, []).extend(each.spans)
        self._spans = {port: merged(spans, holes) for port, spans in by_port.items()}

    def __iter__(self) -> Iterator[tuple[str, int]]:
        for port, spans in self._spans.items():
            for first, last in spans:
                for number in range(first, last + 1):
                    yield address_of(number), port

    def slices(self, size: int) -> Iterator[tuple[int, str]]:
        """Ports, each with ranges of at most `size` addresses in all."""
        for port, spans in self._spans.items():
            texts, room = [], size
            for first, last in spans:
                while first <= last:
                    end = min(last, first + room - 1)
                    texts.append(f"{address_of(first)}-{address_of(end)}")
                    room, first = room - (end - first + 1), end + 1
                    if not room or len(texts) == _MOST_SPANS_IN_SLICE:
                        yield port, ",".join(texts)
                        texts, room = [], size
            if texts:
                yield port, ",".join(texts)

    def covers(self, host: str, port: int) -> bool:
        return is_among(host, self._spans.get(port, ()))


def is_among(host: str, spans: Iterable[Span]) -> bool:
    """Return False for a host name, which is not looked up."""
    try:
        number = number_of(ip_address(host))
    except ValueError:
        return False
    return any(first <= number <= last for first, last in spans)
