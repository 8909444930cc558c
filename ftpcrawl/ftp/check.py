"""Test whether sites let us in."""

import asyncio
from collections.abc import Sequence

from scrapy.utils.reactor import install_reactor
from twisted.internet.defer import Deferred

from ftpcrawl.ftp.abilities import Abilities
from ftpcrawl.ftp.errors import FtpError, SiteError
from ftpcrawl.ftp.login import Doorman
from ftpcrawl.options import Options
from ftpcrawl.sites import Site

_AT_ONCE = 100


def check(sites: Sequence[tuple[Site, Options, bool]]) -> list[str | None]:
    """Why each site could not be logged into, if so. The flag says that it has offered TLS."""
    install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
    from twisted.internet import reactor

    turns = asyncio.Semaphore(_AT_ONCE)

    async def check_one(site: Site, options: Options, offered_tls: bool) -> str | None:
        async with turns:
            opening = Deferred.fromCoroutine(
                Doorman(site, options, Abilities(), offered_tls).open()
            )
            try:
                session = await opening.asFuture(asyncio.get_running_loop())
            except (FtpError, SiteError) as error:
                return str(error)
            session.control.quit()
            return None

    checks = asyncio.gather(*(check_one(*each) for each in sites))
    checks.add_done_callback(lambda _: reactor.stop())  # type: ignore[misc]
    reactor.run()  # type: ignore[misc]
    if not checks.done():
        raise KeyboardInterrupt
    return checks.result()
