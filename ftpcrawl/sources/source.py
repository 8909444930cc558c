"""The seam between ftpcrawl and a protocol: what every source does, and how it fails.

A source lists folders, tells of paths and sends bytes. It holds no policy: what to list is up to
`walk`, and what to believe of a file's bytes is up to `transfer.reader`. tests/sources has the
contract as tests.
"""

import asyncio
import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from ftpcrawl.model.checksums import Digest
from ftpcrawl.model.entries import Entry, Version
from ftpcrawl.model.listings import Directory, Listing
from ftpcrawl.model.sites.traits import Findings, Traits
from ftpcrawl.model.source_errors import ChangedError, ContactError, LimitError, SiteLostError

Take = Callable[[bytes, int], object]  # is given each piece of a file, and its place in the file
Listed = tuple[list[Listing], list[Directory]]  # what is done, and what to ask for again

_LONGEST_BACK_OFF_SECONDS = 15
_POLL_SECONDS = 0.25


def back_off(failures: int) -> float:
    """Return the seconds to wait before another try."""
    return float(min(0.125 * 2**failures, _LONGEST_BACK_OFF_SECONDS))


class Resolved(NamedTuple):
    """What a path is, if it is taken for a folder. None means that the server does not tell."""

    is_folder: bool | None = None
    real: bytes | None = None  # its path with no link in it
    identity: bytes | None = None  # the same for all paths to one folder
    refusal: str | None = None  # the server's words, if it could not be entered


class Question(NamedTuple):
    """A path to `stat`, with what is known of it already, which saves asking."""

    path: bytes
    listed_size: int | None = None
    needs_size: bool = True  # False if `listed_size` is from a listing of just now
    may_be_folder: bool = False


class Stat(NamedTuple):
    """What a server tells of a path. Many tell nothing of a file that they send all the same."""

    version: Version = Version(None, None)
    is_folder: bool = False
    refusal: str | None = None  # why asking for this path would not give this file
    failure: str | None = None  # why it could not be asked about, though other paths can
    is_missing: bool = False  # it says that nothing is there, and not only that it will not tell


class Transfer(ABC):
    """One attempt to send a range of one version of a file.

    If it runs to the end of the file, it vouches for the length and the version. Nothing vouches
    for one that is cut short at `stop`, nor for its having begun at `start`.
    """

    def __init__(self, version: Version, take: Take, start: int, stop: int | None) -> None:
        self.version, self._take = version, take
        self.start = self.position = start
        self.stop = stop  # None for the end of the file. It may be lowered at any time.

    @property
    def is_cut(self) -> bool:
        return self.stop is not None and self.position >= self.stop

    @abstractmethod
    async def run(self) -> None:
        """Pass the bytes to `take`. Raise a SourceError, or whatever `take` has raised."""

    @abstractmethod
    def pause(self) -> None:
        """Stop calling `take`, from within such a call, until `resume`."""

    @abstractmethod
    def resume(self) -> None: ...

    def deliver(self, data: bytes) -> None:
        """Pass on what has arrived, as far as it is in the range."""
        if self.stop is not None:
            data = data[: self.stop - self.position]
        elif self.version.size is not None and self.position + len(data) > self.version.size:
            raise ChangedError("it is longer than the server had said")
        self._take(data, self.position)
        self.position += len(data)

    def check_length(self) -> None:
        """Raise ChangedError if the server has ended the file too soon."""
        if self.version.size not in (None, self.position):
            raise ChangedError("it is shorter than the server had said")


class Source(Protocol):
    """One site's server. Nothing connects until a call needs it.

    A question is tried again as often as the options allow, and then raises TryAgainError. The
    site is given up only if it lets nobody in, or by `close`, and from then on each question raises
    SiteLostError. Cancelling a call drops the connection that it was using.
    """

    @property
    def slots(self) -> int:
        """How many calls of `list` it can work on at once. That changes as it learns."""

    @property
    def connections(self) -> int:
        """How many transfers it can work on at once."""

    @property
    def error(self) -> SiteLostError | None:
        """Why the site was given up, if it has been."""

    @property
    def findings(self) -> Findings: ...

    def batch_size(self, queued: int, at_least: int) -> int:
        """Return how many of the `queued` directories one call of `list` should be given."""

    def explanation(self) -> Sequence[str]:
        """Return sentences that say how the site was listed, and why."""

    async def check(self) -> None:
        """Log in, and add to `findings` whatever can be learnt without a listing."""

    async def has_credential(self) -> bool:
        """Return whether a certificate, a key or our password proves who the server is.

        It may cost a login, so it is asked only if the server's tree has proved nothing.
        """

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        """Return listings of some of the directories, and the others, to be asked for again.

        It keeps about `max_entries` entries in memory. It returns at the first failure, so that a
        retry never holds back finished work, and gives the listing of a lost site as failed.
        """

    async def resolve(self, folders: Sequence[bytes]) -> Sequence[Resolved]: ...

    async def entry(self, path: bytes) -> Entry | None:
        """Return what its parent shows of a path, which is a link as a link, or else None."""

    async def stat(self, asked: Sequence[Question]) -> Sequence[Stat]:
        """Tell of each path, or of what it leads to. It may be given thousands at once.

        It raises only if the site as a whole is at fault. One path's trouble is in its Stat.
        """

    async def digest(self, path: bytes, size: int) -> Digest | None:
        """Return the digest that the server computes, if it offers one. That can take long."""

    def fetch(
        self, path: bytes, version: Version, take: Take, start: int = 0, stop: int | None = None
    ) -> Transfer:
        """Return a transfer that has yet to run. Only `transfer.reader` calls this."""

    def hang_up(self) -> None:
        """Close the idle connections. Others are opened when there is work again."""

    def close(self, cause: SiteLostError | None = None) -> None:
        """Give the site up, and end every call that is under way."""


class Memory(NamedTuple):
    """What earlier crawls have stored of a site."""

    traits: Traits
    # Gives the entries of those of some files that no rewrite could have left in the same minute.
    recall: Callable[[list[bytes]], Awaitable[Mapping[bytes, Entry]]]


@runtime_checkable
class Remembering(Protocol):
    """A source whose listings are rough, so that it would ask about each file at each crawl."""

    def remember(self, memory: Memory) -> None: ...


async def wait(source: Source, seconds: float) -> None:
    """Let time pass, unless the site is given up meanwhile."""
    deadline = time.monotonic() + seconds
    while not source.error and (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(left, _POLL_SECONDS))


@contextlib.contextmanager
def giving_up_on_failure(source: Source) -> Iterator[None]:
    """Run questions that the job cannot do without. If one fails, `source.error` tells why."""
    try:
        yield
    except (ContactError, LimitError) as error:
        source.close(SiteLostError(str(error)))
