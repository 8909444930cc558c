"""One number that is enough to order and to count an entry, in a column that opens at once.

tantivy stores a column in blocks if that makes it smaller, and then reads the header of every
block each time it opens the column. That costs more than a rare query does. With a random top
bit, blocks save nothing, so the column is stored flat.
"""

from xxhash import xxh3_64_intdigest

from ftpcrawl.search.index.kinds import Kind

_WEIGHT_BITS, _GROUP_BITS = 15, 40  # weights differ only in so many bits
WEIGHT = (1 << _WEIGHT_BITS) - 1  # the masks of its two parts
GROUP = ((1 << _GROUP_BITS) - 1) << _WEIGHT_BITS


def group_of(site: str, kind: Kind) -> int:
    """Return the bits that are the same for all entries that are counted alike."""
    return xxh3_64_intdigest(f"{site}\0{kind.text}".encode()) & GROUP


def pack(name: str, group: int, weight: int) -> int:
    return (hash(name) & 1) << (_GROUP_BITS + _WEIGHT_BITS) | group | (weight & WEIGHT)
