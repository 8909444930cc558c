"""Pass a folder's files on as one zip, which is made as it is read."""

import asyncio
import io
import posixpath
import time
import zipfile
from collections.abc import AsyncGenerator, Iterator, Sequence

from ftpcrawl.model.entries import FILE
from ftpcrawl.model.local_names import caseless, local_name, local_path, marked
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.source_errors import RefusedError
from ftpcrawl.operations.views.downloads import SiteDownloads
from ftpcrawl.operations.views.view import View
from ftpcrawl.rows import human_size
from ftpcrawl.search import folders
from ftpcrawl.search.folders import FolderTotals
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import BY_PATH, QueryError, all_of
from ftpcrawl.search.ranking.results import Sort
from ftpcrawl.transfer.streams import begun

MOST = FolderTotals(2_000, 20 * 2**30)
_FIRST_TIME, _LAST_TIME = 315_619_200, 4_354_732_800  # that a zip can hold
_LEFT_OUT = "NOT INCLUDED.txt"


def fits(totals: FolderTotals) -> bool:
    return 0 < totals.files <= MOST.files and totals.bytes <= MOST.bytes


def contents(view: View, site: str, folder: bytes) -> list[Hit]:
    """Return the files and links below it that the reader may see, or raise QueryError."""
    inside = all_of(folders.inside(site, folder, deep=True), folders.FILES_AND_LINKS)
    if not fits(folders.totals(view.index.results, inside)):
        raise QueryError(
            f"A zip holds from 1 to {MOST.files:,} files and {human_size(MOST.bytes)}. "
            "Take one subfolder at a time."
        )
    hits = list(view.stream(inside, Sort(BY_PATH)))
    above = {each for hit in hits for each in lineage(hit.raw_folder)}
    # A link with entries below it was followed, and is a folder in the zip.
    return [hit for hit in hits if hit.raw_path not in above]


def title(view: View, site: str, folder: bytes) -> str:
    name = posixpath.basename(folder) or site.replace(":", "_").encode()
    return _portable(local_name(name, view.sites[site].charset)).decode()


class _Sink(io.RawIOBase):
    """It cannot seek, so zipfile puts each member's size and checksum after its bytes."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._pieces.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        data, self._pieces = b"".join(self._pieces), []
        return data


async def zipped(
    view: View, downloads: SiteDownloads, folder: bytes, hits: list[Hit]
) -> AsyncGenerator[bytes, None]:
    """Yield the zip. What is refused is named in a member of its own; other errors break it off.

    If every file is refused, the last refusal is raised before anything is yielded.
    """
    sink, left_out, top = _Sink(), [], title(view, hits[0].site, folder)
    names, refusal = _names(hits, folder, view.sites[hits[0].site].charset), None
    with zipfile.ZipFile(sink, "w") as archive:
        for hit, name in zip(hits, names, strict=True):
            if hit.type != FILE:
                left_out.append(f"{name}: It is a link.")
                continue
            try:
                file = await downloads.open(hit.raw_path, hit.size)
                chunks = await begun(file.stream())
            except RefusedError as error:
                left_out.append(f"{name}: {(await downloads.failure(error, hit.raw_path)).cause}")
                refusal = error
                continue
            size, mtime = file.version
            when = min(max(mtime or hit.mtime or 0, _FIRST_TIME), _LAST_TIME)
            info = zipfile.ZipInfo(f"{top}/{name}", time.gmtime(when)[:6])
            info.file_size = size or 0
            with archive.open(info, "w", force_zip64=size is None) as member:
                async for chunk in chunks:
                    member.write(chunk)
                    yield sink.take()
        if refusal and not archive.filelist:
            raise refusal
        gaps = await asyncio.to_thread(view.gaps, hits[0].site, folder)
        left_out += [f"{gap.text}: This folder was not listed in full." for gap in gaps.folders]
        if gaps.is_stale:
            left_out.append("Newer files may be missing: a folder above this one was not listed.")
        if left_out:
            archive.writestr(_LEFT_OUT, "".join(f"{line}\r\n" for line in left_out))
    yield sink.take()


def _names(hits: Sequence[Hit], folder: bytes, charset: str | None) -> Iterator[str]:
    """Yield names that stay apart on a disk that ignores case."""
    paths = [_portable(local_path(h.raw_path[len(folder) :].lstrip(b"/"), charset)) for h in hits]
    taken = {above[1:] for path in paths for above in lineage(caseless(path))[:-1]}
    for hit, path in zip(hits, paths, strict=True):
        name = marked(path, hit.raw_path) if caseless(path) in taken else path
        taken.add(caseless(name))
        yield name.decode()


def _portable(name: bytes) -> bytes:
    """Windows would take a backslash for a separator, and a colon for a drive's."""
    return name.replace(b"\\", b"%5C").replace(b":", b"%3A")
