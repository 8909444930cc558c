"""List many directories without waiting for each reply, and prove whose each listing is.

Every listing travels with a PWD. A reply of the wrong kind means that the server lost or
merged a command, and then nothing more on that connection is believed.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from ftpcrawl.sources.ftp.connection.abilities import is_stat
from ftpcrawl.sources.ftp.connection.errors import OutOfStepError
from ftpcrawl.sources.ftp.connection.replies import ENTERED, STATUS_CODES, Reply, working_directory
from ftpcrawl.sources.ftp.connection.session import ListAnswer, Session, stat_answer

if TYPE_CHECKING:
    from ftpcrawl.sources.ftp.connection.control import Exchange

# Takes the next directory's answer: CWD's refusal, a listing, or None if the server was elsewhere.
# Returns whether it wants more.
Receiver = Callable[[ListAnswer | None], bool]


async def list_all(
    session: Session, command: bytes, places: Sequence[tuple[bytes, bytes]], receive: Receiver
) -> None:
    """List each of `places`: a path, and what PWD should say there."""
    await session.learn_escaping(path for path, _ in places)
    await (_stats if is_stat(command) else _transfers)(session, command, places, receive)


async def _stats(
    session: Session, command: bytes, places: Sequence[tuple[bytes, bytes]], receive: Receiver
) -> None:
    triples = ((session.cwd_command(path), command, b"PWD") for path, _ in places)
    expected = iter(places)
    in_flight: deque[Exchange] = deque()
    wanted = True

    async def take_oldest() -> bool:
        exchange = in_flight.popleft()
        await exchange.deferred
        replies, wanted = exchange.replies, True
        for index in range(0, len(replies) - 2, 3):
            entered, listed, here = replies[index : index + 3]
            if listed.code < 400 and listed.code not in STATUS_CODES:
                raise OutOfStepError(f"STAT got an unexpected reply ({listed})")
            answer = _proved(entered, stat_answer(command, listed), here, next(expected)[1])
            wanted &= receive(answer)
        session.control.require_all(exchange)
        return wanted

    most_bytes = session.abilities.window // 2
    for burst in _bursts(triples, most_bytes):
        if len(in_flight) == 2 or len(burst[0]) > most_bytes:
            wanted = await take_oldest() if in_flight else wanted
        if not wanted:
            break
        in_flight.append(session.control.pipeline(burst))
    while in_flight:
        await take_oldest()


async def _transfers(
    session: Session, command: bytes, places: Sequence[tuple[bytes, bytes]], receive: Receiver
) -> None:
    """Each transfer has the next one's PASV behind it."""
    control, channel = session.control, session.channel
    for path, real in places:
        await channel.prepare()
        session.expect_data()
        lines = [session.cwd_command(path), b"PWD", command, *channel.passive_commands]
        entered, here, listed, *passive = await control.replies(control.pipeline(lines))
        if listed.code < 400 and listed.code not in (226, 250):
            raise OutOfStepError(f"the listing got an unexpected reply ({listed})")
        answer = await session.finish_transfer(command, path, listed)
        if passive:
            await channel.connect_ahead(passive[0])
        if not receive(_proved(entered, answer, here, real)):
            break


async def list_unproved(session: Session, command: bytes, path: bytes) -> ListAnswer | None:
    """For a site that takes one command at a time, where PWD would cost a round trip."""
    entered, answer = await session.transfer(command, path, session.cwd_command(path), command)
    return _if_entered(entered, ListAnswer(command, answer.reply, answer.raw, False))


async def bursts(session: Session, commands: list[bytes]) -> list[Reply]:
    """The replies to commands that do not say what they answer, so no two bursts overlap."""
    control, pipelining, replies = session.control, session.may_queue, []
    for burst in _bursts(((command,) for command in commands), session.abilities.window):
        replies += await (
            control.replies(control.pipeline(burst)) if pipelining else control.ask(*burst)
        )
    return replies


async def answers(session: Session, commands: list[bytes]) -> list[Reply]:
    """As `bursts`, but raise OutOfStepError if a success seems meant for another command."""
    replies, habits = await bursts(session, commands), session.abilities.habits
    for command, reply in zip(commands, replies, strict=True):
        if reply.code < 400 and not habits.answer_to(command[:4], reply, is_in_transfer=False):
            raise OutOfStepError(f"{command[:4].decode()} got an unexpected reply ({reply})")
    return replies


def _proved(entered: Reply, answer: ListAnswer, here: Reply, real: bytes) -> ListAnswer | None:
    if here.code != 257 or here.after_noise or (entered.code < 400 and entered.code not in ENTERED):
        raise OutOfStepError(f"the replies were out of step ({entered}; {here})")
    return _if_entered(entered, answer if working_directory(here, real) == real else None)


def _if_entered(entered: Reply, answer: ListAnswer | None) -> ListAnswer | None:
    if entered.code >= 500:
        return ListAnswer(b"CWD", entered, None)  # what was listed is the previous directory
    return answer if entered.code < 400 else None


def _bursts(groups: Iterator[Sequence[bytes]], most_bytes: int) -> Iterator[list[bytes]]:
    burst: list[bytes] = []
    size = 0
    for group in groups:
        group_size = sum(map(len, group)) + 2 * len(group)
        if burst and size + group_size > most_bytes:
            yield burst
            burst, size = [], 0
        burst += group
        size += group_size
    if burst:
        yield burst
