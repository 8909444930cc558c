"""The part of a watch's fetching that runs in a worker."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.model.watch import MOST_KEPT, Errand, Fetched, News, urgency
from ftpcrawl.operations.changes import selection
from ftpcrawl.operations.files import getting_matches
from ftpcrawl.row_types import FileRow
from ftpcrawl.transfer.report import Report
from ftpcrawl.transfer.request import Request
from ftpcrawl.transfer.wanted import FAILED, FETCHED, IN_PLACE, PRUNED, REPLACED


def run(catalog: Catalog, request: Request, errand: Errand) -> Fetched:
    query = selection.select(catalog, errand.query).node if errand.removed else None
    files = [*errand.new, *errand.again]
    report = getting_matches.get_files(catalog, files, errand.removed, query, request)
    failed = [(file.site, file.path, file.type) for file in report.wanted.each(FAILED)]
    failure, counts = report.failure(), Counter[str]()
    rows = heapq.nsmallest(MOST_KEPT, _news_in(report, errand, counts), key=urgency)
    lines = [failure] if failure and not failed else []  # what --strict does not allow
    return Fetched(failure, failed, News(lines, rows, dict(counts)), bool(report.remarks.troubles))


def _news_in(report: Report, errand: Errand, counts: Counter[str]) -> Iterator[dict[str, Any]]:
    """Yield the rows that are worth telling, and count them. A failure that repeats is not."""
    fresh = {*((site, path) for site, path, _ in errand.new), *errand.removed}
    urls = {
        report.addresses[file.site].url_of(file.path)
        for file in report.wanted.each()
        if file.state in (FETCHED, REPLACED, PRUNED)
        or (file.state not in IN_PLACE and (file.site, file.path) in fresh)
    }
    for row in map(FileRow._make, report.rows()):
        if row.url in urls:
            counts[row.result] += 1
            yield row._asdict()
