"""A server's links to folders, as relative links on the disk. None leads outside the mirror."""

import contextlib
import os
import posixpath
import stat

from ftpcrawl.model.local_names import local_path, partial_name
from ftpcrawl.model.names import shown
from ftpcrawl.model.paths import ROOT, Aliases, is_within, lineage, resolved
from ftpcrawl.model.urls import to_bytes
from ftpcrawl.sources.source import giving_up_on_failure
from ftpcrawl.transfer import verdicts
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.destination import status_in
from ftpcrawl.transfer.ledger import Record, Stamp
from ftpcrawl.transfer.mirror.other_ledgers import OtherLedgers
from ftpcrawl.transfer.verdicts import Found
from ftpcrawl.transfer.wanted import (
    CHANGED,
    FAILED,
    FETCHED,
    NEW,
    OBSTRUCTED,
    PRESENT,
    REPLACED,
    REPLACING,
    SKIPPED,
    TO_FETCH,
    TO_LINK,
    UNCHANGED,
    Wanted,
    source_of,
)


async def make_all(site: GetSite, context: GetContext, others: OtherLedgers) -> None:
    """Settle each link to a folder. Its folder's files must be in place."""
    if not (links := list(context.wanted.each(TO_LINK, site=site.id))):
        return
    listed = [link for link in links if not link.pinned]
    told: dict[bytes, bytes | None] = {}
    with giving_up_on_failure(site.source):
        answers = await site.source.resolve([link.path for link in listed]) if listed else ()
        told = {link.path: answer.real for link, answer in zip(listed, answers, strict=True)}
    aliases = Aliases((link.path, link.target) for link in listed if link.target)
    for link in links:
        real = told.get(link.path)
        # Some servers give a link as its own real path.
        if not real or real in (link.path, site.real_paths.real(link.path)):
            real = aliases.real(link.path)
        try:
            if link.pinned:
                _settle(link, _pinned_target(context, link), link.path, context, others)
            elif link.path in told:
                _settle(link, _local_target(site, context, link, real), real, context, others)
            else:
                link.end(FAILED, site.source.error)
        except OSError as error:
            link.end(FAILED, f"the link could not be made ({error.strerror})")
    context.wanted.save(links)


def clear_the_way(site: GetSite, context: GetContext) -> None:
    """Delete the links that we made, where the server now has a folder."""
    wanted = context.wanted
    folders = {posixpath.dirname(file.local) for file in wanted.each(OBSTRUCTED, site=site.id)}
    for local in {each[1:] for folder in folders for each in lineage(folder)[1:]}:
        record = context.ledger.record(local)
        is_ours = record and record.link and record.source.startswith(source_of(site.id, b""))
        if is_ours and Found(context.destination.status(local), record).is_fetched:
            _remove(local, context)


def _local_target(site: GetSite, context: GetContext, link: Wanted, real: bytes) -> bytes | None:
    """Return the relative target for a link, or None if the mirror lacks where it leads."""
    top = site.top_of(link.path) or ROOT
    inside = next(
        (each for each in (top, site.real_paths.real(top)) if is_within(real, each)), None
    )
    if context.request.flat or context.request.output or not inside or real == link.path:
        return None
    levels = link.path[len(top) :].lstrip(b"/").count(b"/") + 1
    below = real[len(inside) :].lstrip(b"/")
    names = [*link.local.split(b"/")[:-levels], below and local_path(below, site.walk.charset)]
    folder = b"/".join(filter(None, names))
    is_coming = context.request.dry_run and (
        (bool(site.tops) and site.is_unfiltered) or context.wanted.has_any_below(site.id, real)
    )
    if not (is_coming or context.destination.has_folder(folder)):
        return None
    return posixpath.relpath(b"/" + folder, b"/" + posixpath.dirname(link.local))


def _pinned_target(context: GetContext, link: Wanted) -> bytes | None:
    """Return the target that a manifest gives, if that is a real folder here."""
    target = to_bytes(link.pinned or "")
    folder = resolved(b"/" + posixpath.dirname(link.local), target)[1:]
    return target if context.request.dry_run or context.destination.has_folder(folder) else None


def _settle(
    link: Wanted, target: bytes | None, real: bytes, context: GetContext, others: OtherLedgers
) -> None:
    there, record = context.destination.status(link.local), context.ledger.record(link.local)
    record = others.record_of(link.local, link.source, there, record)
    found = Found(there, record)
    is_ours = bool(record and found.is_fetched and record.source == link.source)
    old = (
        context.destination.target_of(link.local) if there and stat.S_ISLNK(there.st_mode) else None
    )
    link.size, link.mtime, link.is_folder_link = None, None, True
    if not target:
        place = "" if real == link.path else f", {shown(real)},"
        link.end(SKIPPED, f"it is a link to a folder{place} that is not fetched")
        if is_ours and old:  # it would go on leading where the server's no longer does
            _remove(link.local, context)
    elif old == target:
        link.end(UNCHANGED if is_ours else PRESENT)
    elif not there or is_ours:
        before = f", and was one to {shown(old)}" if old else ""
        link.end(CHANGED if there else NEW, f"it is a link to {shown(target)}{before}")
    else:
        state, reason = verdicts.over_another(link, found, overwrites=context.request.overwrite)
        link.end(FAILED if state == OBSTRUCTED else state, reason)
    if target and link.state in TO_FETCH and not context.request.dry_run:
        _put(link, target, context)


def _put(link: Wanted, target: bytes, context: GetContext) -> None:
    """Make a link in one step, in place of whatever has its name."""
    name, hidden = posixpath.basename(link.local), partial_name(link.local)
    folder = context.destination.open_folder(posixpath.dirname(link.local), is_made=True)
    try:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(hidden, dir_fd=folder)
        if (there := status_in(folder, name)) and not stat.S_ISLNK(there.st_mode):
            context.backups.keep(folder, link.local)
        os.symlink(target, hidden, dir_fd=folder)
        stamp = Stamp.of(os.stat(hidden, dir_fd=folder, follow_symlinks=False))
        record = Record(link.source, stamp, None, there and Stamp.of(there), link=target)
        context.ledger.put(link.local, record)
        os.rename(hidden, name, src_dir_fd=folder, dst_dir_fd=folder)
        context.ledger.put(link.local, record._replace(replaces=None))
    finally:
        os.close(folder)
    link.end(REPLACED if link.state == REPLACING else FETCHED, link.reason)


def _remove(local: bytes, context: GetContext) -> None:
    if not context.request.dry_run:
        with context.destination.folder_of(local) as folder:
            os.unlink(posixpath.basename(local), dir_fd=folder)
        context.ledger.drop(local)
