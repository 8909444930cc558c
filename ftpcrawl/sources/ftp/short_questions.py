"""Ask about many files in few bytes, for a server that takes only so many in a round trip."""

import posixpath
from collections.abc import Sequence

from ftpcrawl.model.paths import is_plain
from ftpcrawl.sources.ftp.connection.abilities import NARROW_WINDOW, Abilities
from ftpcrawl.sources.ftp.connection.pipeline import answers
from ftpcrawl.sources.ftp.connection.replies import Reply
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.source import Question

_WORTH_ENTERING = 20  # questions; fewer fit in one round trip anyway
_AROUND_A_PATH = len(b"MDTM ./\r\n")


def fitting_in_a_window(abilities: Abilities, questions: Sequence[Question]) -> int:
    """Return how many of the first questions can be sent at once, which is at least one."""
    used, entered, enters = 0, None, _enters_folders(abilities)
    for count, question in enumerate(questions):
        folder, name = posixpath.split(question.path) if enters else (None, question.path)
        if folder and folder != entered:
            used, entered = used + len(folder) + _AROUND_A_PATH, folder
        used += (len(name) + _AROUND_A_PATH) * (1 + question.needs_size)
        if count and used > abilities.window:
            return count
    return len(questions)


def _enters_folders(abilities: Abilities) -> bool:
    """A server that is not recognised may accept a CWD and stay where it is."""
    return abilities.is_recognized and abilities.window == NARROW_WINDOW


async def ask_each(session: Session, asked: Sequence[tuple[bytes, bytes]]) -> list[Reply]:
    """Return the reply to each verb and path."""
    replies: dict[int, Reply] = {}
    if _enters_folders(session.abilities) and session.may_queue and len(asked) >= _WORTH_ENTERING:
        replies = await _ask_in_folders(session, asked)
    rest = [index for index in range(len(asked)) if index not in replies]
    commands = [b"%s %s" % (asked[at][0], session.argument(asked[at][1])) for at in rest]
    replies.update(zip(rest, await answers(session, commands), strict=True))
    return [replies[index] for index in range(len(asked))]


async def _ask_in_folders(
    session: Session, asked: Sequence[tuple[bytes, bytes]]
) -> dict[int, Reply]:
    """Enter each folder and give only names. Return the successes, by their questions' indexes."""
    by_folder: dict[bytes, list[int]] = {}
    for index, (_, path) in enumerate(asked):
        if is_plain(path):
            by_folder.setdefault(posixpath.dirname(path), []).append(index)
    commands = []
    for folder, indexes in by_folder.items():
        commands.append(session.cwd_command(folder))
        commands += [
            b"%s ./%s" % (asked[at][0], posixpath.basename(asked[at][1])) for at in indexes
        ]
    session.contents = None
    replies = iter(await answers(session, commands))
    told: dict[int, Reply] = {}
    for indexes in by_folder.values():
        entered, *own = (next(replies) for _ in range(1 + len(indexes)))
        if entered.code < 400:
            told |= {at: reply for at, reply in zip(indexes, own, strict=True) if reply.code < 400}
    return told
