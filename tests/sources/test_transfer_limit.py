"""A site's limit on transfers is learnt from any refusal, and a file's own refusal is no limit."""

import asyncio

import pytest

from ftpcrawl.concurrency import share_out
from ftpcrawl.model.source_errors import BusyError, RefusedError
from ftpcrawl.transfer.reading import transfer_limit


class Site:
    def __init__(self, most, refusal=RefusedError):
        self.limit, self.most, self.refusal = transfer_limit.TransferLimit(), most, refusal
        self.running, self.crowds, self.tries, self.failed = 0, [], 0, []

    async def fetch(self, name):
        async def attempt(begin):
            self.tries += 1
            await asyncio.sleep(0)
            if name.startswith("denied"):
                raise RefusedError(f"550 /a b/{name}: Not for you")
            if self.running >= self.most:
                raise self.refusal(f"550 {name}: No, {self.running} will do")
            self.running += 1
            self.crowds.append(self.running)
            begin()
            for _ in range(20):
                await asyncio.sleep(0)
            self.running -= 1

        try:
            await self.limit.run(name.encode(), attempt)
        except RefusedError:
            self.failed.append(name)


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(transfer_limit, "_SETTLING_SECONDS", 0)


@pytest.mark.parametrize("refusal", [RefusedError, BusyError])
@pytest.mark.parametrize("most", [1, 2, 5])
def test_the_limit_is_learnt_and_used_in_full(run, most, refusal):
    site = Site(most, refusal)
    run(share_out(8, [f"file{n}" for n in range(200)], site.fetch))
    assert (site.failed, site.limit.room, max(site.crowds[-20:])) == ([], most, most)
    assert site.tries < 250


def test_files_that_are_denied_fail_alone_and_slow_nothing(run):
    site, names = Site(8), [f"denied{n:x}" if n % 4 == 0 else f"file{n}" for n in range(400)]
    run(share_out(8, names, site.fetch))
    assert sorted(site.failed) == sorted(names[::4])
    assert max(site.crowds[-40:]) >= 6  # of eight in a row, two are denied
    assert site.tries < 470


def test_words_that_have_meant_a_limit_are_not_taken_for_a_denial(run):
    site = Site(1)
    run(share_out(2, ["a", "b"], site.fetch))
    site.running = 1  # another client's
    with pytest.raises(BusyError):
        run(site.fetch("c"))


def test_a_transfer_that_is_cancelled_frees_its_turn(run):
    async def cancel_each_in_turn(site):
        for steps in range(40):
            tasks = [asyncio.create_task(site.fetch(name)) for name in "abc"]
            for _ in range(steps):
                await asyncio.sleep(0)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            site.running = 0

    run(cancel_each_in_turn(site := Site(1)))
    assert site.limit.room == 1
