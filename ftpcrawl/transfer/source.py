"""A site as the source of files, and the sharing of work among its connections."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from ftpcrawl.reactor import all_or_none
from ftpcrawl.sources.ftp.source import SiteClient

_T = TypeVar("_T")


@dataclass
class Source:
    client: SiteClient
    can_resume: bool | None = None
    times: dict[bytes, int | None] = field(default_factory=dict)  # that were asked for ahead
    spare_connections: int = 0  # for one file's ranges, once no other file is waiting

    def __post_init__(self) -> None:
        self.connections = self.client.prepare_for_files()


async def share_out(
    source: Source, items: Iterable[_T], work: Callable[[_T], Awaitable[None]]
) -> None:
    """Work on as many items at once as the site may have connections."""
    rest = iter(items)

    async def worker() -> None:
        for item in rest:
            await work(item)

    await all_or_none([worker() for _ in range(source.connections)])
