"""Tell whether two listings, taken a moment apart, could be of one directory."""

from typing import NamedTuple

from ftpcrawl.model.durations import DAY
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.listings import Listing

_SAMPLE = 20
# A file that is being written grows between two listings. Its date may be rounded to the day,
# and be in another zone.
_SETTLED_SECONDS = 3 * DAY


class Similarity(NamedTuple):
    signature: int
    first_entries: list[Entry]

    @classmethod
    def of(cls, listing: Listing) -> "Similarity":
        return cls(listing.signature, listing.entries[:_SAMPLE])

    def fits(self, listing: Listing, now: float) -> bool:
        """It has the same names, and no file that is long since written has another size."""
        return listing.signature == self.signature and not any(
            one.name == other.name
            and one.size != other.size
            and max(one.mtime or now, other.mtime or now) < now - _SETTLED_SECONDS
            for one, other in zip(self.first_entries, listing.entries, strict=False)
        )
