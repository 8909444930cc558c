"""Tell how large folders were at an earlier time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.entries import FILE, Entry
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import is_within, lineage, outermost
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.times import as_date
from ftpcrawl.model.tree import Part
from ftpcrawl.operations.past import places
from ftpcrawl.operations.past.places import Place
from ftpcrawl.operations.search import sizes
from ftpcrawl.operations.times import When
from ftpcrawl.rows import Row


class PastSpace:
    """Gives the rows that `sizes` does for the present. Its remarks come after its rows."""

    def __init__(self, catalog: Catalog, urls: Sequence[str], as_of: When) -> None:
        self._classify = Categories(catalog.options.home_folder).classify
        named = (places.folder_as_of(catalog, url, as_of) for url in urls)
        self._tops = [top for place in named for top in _tops(place)]
        self._unsized = Counter[str]()

    def by_folder(self, depth: int) -> Iterator[Row]:
        """Yield rows of DU_FIELDS, each folder after those below it."""
        for place in self._tops:
            site, first = place.site, len(lineage(place.path)) - 1
            size, count = Counter[bytes](), Counter[bytes]()
            for path, _, files in self._parts(place):
                own = sum([file.size or 0 for file in files])
                for folder in lineage(path)[first : first + depth + 1]:
                    size[folder] += own
                    count[folder] += len(files)
            for path in sorted(count, key=lambda each: [*filter(None, each.split(b"/")), b"\xff"]):
                yield size[path], count[path], site.id, decode(path, site.charset)

    def by(self, field: str) -> list[Row]:
        """Return bytes, files and a value for each site, type, ending or year, largest first."""
        values: dict[str, Callable[[Site, Entry], str | None]] = {
            "site": lambda site, _: site.id,
            "type": lambda site, file: self._classify(decode(file.name, site.charset))[1],
            "ext": lambda site, file: self._classify(decode(file.name, site.charset))[0] or None,
            "year": lambda _, file: str(time.year) if (time := as_date(file.mtime)) else None,
        }
        size, count = Counter[str | None](), Counter[str | None]()
        for place in self._outermost():
            for file in (file for part in self._parts(place) for file in part.files):
                value = values[field](place.site, file)
                size[value] += file.size or 0
                count[value] += 1
        return sizes.in_order([(size[each], count[each], each) for each in count], "size")

    def remarks(self) -> Iterator[str]:
        for place in self._tops:
            yield from places.remarks(place)
        for site, count in (+self._unsized).items():
            yield f"{site}: files of unknown size, which add no bytes: {count:,}."

    def _outermost(self) -> list[Place]:
        tops = {(each.site.id, each.path): each for each in self._tops}
        return [
            place
            for (site, path), place in tops.items()
            if not any((site, above) in tops for above in lineage(path)[:-1])
        ]

    def _parts(self, place: Place) -> Iterator[Part]:
        for part in place.tree.parts(place.path):
            unsized = [file for file in part.files if file.size is None and file.type == FILE]
            self._unsized[place.site.id] += len(unsized)
            yield part


def _tops(place: Place) -> list[Place]:
    """Return the folder or, if it only leads to starts, those."""
    _, path, tree, _ = place
    if not ((entry := tree.entry(path)) and entry.is_implied):
        return [place]
    starts = [start for start in tree.starts if is_within(start, path)]
    return [place._replace(path=start) for start in outermost(starts)]
