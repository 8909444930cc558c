"""Test whether sites let us in, and record it."""

import asyncio
from collections.abc import Sequence

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.config.logins import Login
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.ftp.abilities import Abilities
from ftpcrawl.ftp.errors import FtpError, SiteError
from ftpcrawl.ftp.login import Connector
from ftpcrawl.ftp.reactor import from_twisted

_AT_ONCE = 100


async def try_login(
    login: Login, abilities: Abilities | None = None
) -> FtpError | SiteError | None:
    site, options, offered_tls = login
    connector = Connector(site, options, abilities or Abilities(), offered_tls)
    try:
        session = await from_twisted(connector.open())
    except (FtpError, SiteError) as error:
        return error
    session.control.quit()
    return None


async def check_sites(catalog: Catalog, records: Sequence[Document]) -> list[str | None]:
    """Why each could not be logged into, if so."""
    turns = asyncio.Semaphore(_AT_ONCE)

    async def check(record: Document) -> str | None:
        error: Exception | None
        abilities = Abilities()
        async with turns:
            try:
                error = await try_login(registry.login_of(catalog, record), abilities)
            except FtpcrawlError as unusable:  # such as a password stored with another key
                error = unusable
        if abilities.offers_tls:
            await asyncio.to_thread(registry.note_tls, catalog, record["_id"])
        is_refused = bool(record["user"] and error and not isinstance(error, FtpError))
        await asyncio.to_thread(
            registry.record_check, catalog, record, is_online=not error, is_refused=is_refused
        )
        return str(error) if error else None

    return await asyncio.gather(*map(check, records))
