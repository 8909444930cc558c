import asyncio

import pytest
from twisted.internet import asyncioreactor


@pytest.fixture(scope="session")
def run():
    """Runs a coroutine to its end, on the one loop that Twisted's reactor can have."""
    asyncioreactor.install(loop := asyncio.new_event_loop())
    return lambda coroutine: loop.run_until_complete(asyncio.wait_for(coroutine, 60))
