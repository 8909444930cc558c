"""Check a local file against its digests, and give the ledger the record of that."""

import json
import os

from ftpcrawl.model.checksums import SHA256
from ftpcrawl.transfer.checking.hashing import Expected, Hashes, MismatchError, compare
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.ledger import Record, Stamp
from ftpcrawl.transfer.wanted import PRESENT, Wanted


async def checked(
    file: Wanted, hashes: Hashes, expected: Expected, site: GetSite, context: GetContext
) -> Record:
    """Return the file's record, without its stamp and time. Raise MismatchError if it is bad."""
    await hashes.finish()
    agreeing, disagreement = await compare(hashes, expected)
    if disagreement:
        file.doubt(disagreement)
    others = dict(hashes.known)
    file.sha256, file.checked = others.pop(SHA256), agreeing
    real = site.real_paths.find(file.path)
    # One that is in doubt stays due, so that each run tells of it.
    is_settled = not disagreement and (agreeing or context.request.verify is not False)
    return Record(
        file.source,
        Stamp(0, 0),
        None,
        sha256=file.sha256,
        digests=json.dumps(others) if others else None,
        checked=agreeing if is_settled else None,
        told_size=file.told_size,
        real=real or b"",
        url=site.walk.plan.address.url_of(real or file.path),
    )


async def check_in_place(
    file: Wanted, expected: Expected, site: GetSite, context: GetContext
) -> None:
    """Raise MismatchError if the local file is bad. It is read only for digests that are new."""
    with open(context.destination.open_file(file.local), "rb") as opened:
        status, old = os.fstat(opened.fileno()), context.ledger.record(file.local)
        is_known = bool(old and old.is_of(status))
        known = {}
        if old and is_known and old.sha256 and not context.request.verify:
            known = {**json.loads(old.digests or "{}"), SHA256: old.sha256}
        if is_known:  # so that the next run does not take a bad file for a checked one
            context.ledger.make_due(file.site, file.path)
        hashes = Hashes(opened.fileno(), expected.algorithms, known)
        record = await checked(file, hashes, expected, site, context)
    if old and is_known and old.sha256 not in (None, record.sha256):
        raise MismatchError(f"its sha256 is {record.sha256}, but was {old.sha256}")
    if old and is_known:
        taken = {name: getattr(record, name) for name in ("sha256", "digests", "checked")}
        record = old._replace(**taken, real=record.real if old.real is None else old.real)
    else:
        record = record._replace(
            stamp=Stamp.of(status), mtime=file.mtime, is_present=file.state == PRESENT
        )
    context.ledger.put(file.local, record)
