"""Write a folder as a snapshot, from a recorded moment, which no crawl can change meanwhile."""

import itertools
import logging
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.errors import UsageError
from ftpcrawl.model.bases import NO_BASE
from ftpcrawl.model.clock import now
from ftpcrawl.model.names import printable
from ftpcrawl.model.paths import is_within
from ftpcrawl.model.urls import Location
from ftpcrawl.operations.past import places, snapshot_files, snapshot_format
from ftpcrawl.operations.past.places import Place
from ftpcrawl.operations.past.snapshot_format import FIELDS, Header
from ftpcrawl.operations.times import When
from ftpcrawl.rows import Row, json_lines

logger = logging.getLogger("ftpcrawl")
_AT_ONCE = 1_000  # rows


def export(catalog: Catalog, url: str, file: Path | None, as_of: When = None) -> Header:
    """Write the snapshot to a file, or to standard output for None, and return its header.

    Its paths are the server's, since whoever loads it knows nothing of the site's base.
    """
    if file:
        snapshot_files.check_writable(file)
    place = places.folder_as_of(catalog, url, as_of)
    site, top, tree, moment = place
    base = site.address.base
    if base.is_below(top):
        place = place._replace(path=(top := base.on_site))
    rows, on_server = itertools.chain.from_iterable(_rows(place)), base.to_server(top)
    if not (on_server and (first := next(rows, None))):
        raise UsageError("The site's server no longer has a path for that directory.")
    starts = [s for s in tree.starts if is_within(s, top) and tree.folder(s)]
    with tempfile.TemporaryFile() as rest:  # the first line tells how many follow
        count = 1
        for some in batched(rows, _AT_ONCE):
            rest.write("".join(json_lines(FIELDS, some)).encode())
            count += len(some)
        location = Location(replace(site.address, base=NO_BASE), on_server)
        starts = sorted(filter(None, map(base.to_server, starts)))
        crawled = moment.crawled if moment else now()
        header = Header(location, crawled, site.charset, starts, count)
        rest.seek(0)
        with snapshot_files.writing(file) as output:
            output.write(snapshot_format.first_line(header, first).encode())
            shutil.copyfileobj(rest, output)
    for remark in places.remarks(place):
        logger.warning("%s", printable(remark))
    return header


def _rows(place: Place) -> Iterator[list[Row]]:
    site, top, tree, _ = place
    origin, base, charset = site.address.origin, site.address.base, site.charset
    for path, folder, files in tree.parts(top):
        on_server = path if base == NO_BASE else base.to_server(path) or path
        if folder and not folder.is_implied:
            yield [snapshot_format.folder_row(origin, on_server, folder, charset)]
        if files:
            yield snapshot_format.file_rows(origin, on_server, files, charset)
