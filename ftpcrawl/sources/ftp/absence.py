"""Tell a path that is not there from one that the server will not tell of.

Both get a 550, and vsftpd's words are the same for either. So a refusal counts only if the same
command is known to work for a file that is there.
"""

from collections.abc import Mapping, Sequence

from ftpcrawl.model.entries import FILE
from ftpcrawl.model.listings import Listing
from ftpcrawl.model.paths import is_plain, join
from ftpcrawl.sources.ftp.connection import refusals
from ftpcrawl.sources.ftp.connection.pipeline import bursts
from ftpcrawl.sources.ftp.connection.replies import Reply
from ftpcrawl.sources.ftp.connection.session import Session

Replies = Mapping[bytes, Reply]  # about one path, by verb


def plain_file_in(listings: Sequence[Listing]) -> bytes | None:
    """Return the path of a listed file that no server would misread."""
    paths = (
        join(listing.directory.path, entry.name)
        for listing in listings
        for entry in listing.entries
        if entry.type == FILE
    )
    return next(filter(is_plain, paths), None)


async def missing_among(session: Session, told: Mapping[bytes, Replies]) -> set[bytes]:
    """Return the paths at which nothing is, given what SIZE and MDTM said of each."""
    works = session.abilities.tells_of_files
    for replies in told.values():
        works.update({verb: True for verb, reply in replies.items() if reply.code < 400})
    doubtful = [path for path, replies in told.items() if await _is_no_file(session, path, replies)]
    if not doubtful:
        return set()
    session.contents = None
    entered = await bursts(session, list(map(session.cwd_command, doubtful)))
    pairs = zip(doubtful, entered, strict=True)
    return {path for path, reply in pairs if _is_no_folder(session, path, reply, told[path])}


async def _is_no_file(session: Session, path: bytes, replies: Replies) -> bool:
    if any(reply.code < 500 for reply in replies.values()):
        return False
    heeded = [reply for verb, reply in replies.items() if await _works(session, verb, reply, path)]
    return bool(heeded) and all(refusals.may_mean_missing(reply, path) for reply in heeded)


def _is_no_folder(session: Session, path: bytes, entered: Reply, replies: Replies) -> bool:
    if session.abilities.lists_by_path:  # it refuses CWD everywhere
        return any(refusals.says_missing(reply, path) for reply in replies.values())
    return refusals.may_mean_missing(entered, path)


async def _works(session: Session, verb: bytes, refusal: Reply, path: bytes) -> bool:
    """Return whether the command tells of files that are there."""
    abilities = session.abilities
    if refusal.code in refusals.NOT_UNDERSTOOD:
        return False
    if verb not in abilities.tells_of_files and abilities.listed_file:
        await session.learn_escaping([abilities.listed_file])
        (reply,) = await session.control.ask(verb + b" " + session.argument(abilities.listed_file))
        abilities.tells_of_files.setdefault(verb, reply.code < 400)
    is_likely = verb in abilities.features or refusals.says_missing(refusal, path)
    return abilities.tells_of_files.get(verb, is_likely)
