"""A rate limit holds for all the transfers that share it."""

import asyncio

from ftpcrawl.config.options import Options
from ftpcrawl.transfer.rate_limit import RateLimit
from ftpcrawl.transfer.reader import Reader
from tests.support.memory import MemorySource


def test_pauses_add_up_and_idle_time_is_not_saved():
    rate = RateLimit(1000, clock=iter([0, 0, 1, 100, 100]).__next__)
    assert [rate.pause_after(n) for n in (500, 1500, 1000, 250, 1000)] == [0.5, 2, 2, 0, 1]


def test_a_transfer_sends_nothing_while_it_must_pause(run):
    class Exhausted(RateLimit):
        def pause_after(self, count):
            return 3600

    async def received():
        reader = Reader(MemorySource({"f": bytes(200_000)}), Options(), Exhausted(1))
        file = await reader.open(b"/f")
        reading = asyncio.create_task(anext(file.stream()))
        for _ in range(200):
            await asyncio.sleep(0)
        reading.cancel()
        return file.received

    assert run(received()) == 20_000
