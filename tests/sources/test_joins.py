"""A file that comes in several transfers is the server's, wherever each of them really began."""

import contextlib
import itertools
import os
import random
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftpcrawl.config.options import Options
from ftpcrawl.model.source_errors import (
    BusyError,
    CannotResumeError,
    ChangedError,
    RefusedError,
    TryAgainError,
)
from ftpcrawl.transfer.byte_ranges import RangeDownload
from ftpcrawl.transfer.reader import Reader
from ftpcrawl.transfer.reading import copying
from ftpcrawl.transfer.reading.tails import telling_end
from tests.support.memory import MemorySource

NOISE = random.Random(1).randbytes(2_000_000)
EARLY = -32_768
CONTENTS = {
    "noise": NOISE,
    "islands": b"".join(NOISE[at : at + 50_000] + bytes(650_000) for at in (0, 50_000, 100_000)),
    "blocks": NOISE[:100_000] + NOISE[-32_768:] * 55 + NOISE[100_000:200_000],
}


class Misses(MemorySource):
    """Transfers at an offset are shifted by `shifts` in turn, though their lengths are right."""

    def __init__(self, content, shifts=(), breaks_after=None):
        super().__init__({"f": content})
        self.shifts, self.breaks_after = iter(shifts), breaks_after

    def pieces(self, content, start):
        real = max(start + next(self.shifts, 0), 0) if start else 0
        sent = (content + NOISE)[real : real + len(content) - start]
        yield from super().pieces(sent[: self.breaks_after], 0)
        if self.breaks_after and len(sent) > self.breaks_after:
            raise TryAgainError("the connection was lost")


class Scratch:
    """As much of a partial file as a download uses."""

    def __init__(self, descriptor, gaps):
        self.descriptor, self.gaps = descriptor, gaps

    def write(self, data, position):
        os.pwrite(self.descriptor, data, position)

    def save(self, gaps, *, is_synced=False):
        self.gaps = gaps

    def content(self):
        return os.pread(self.descriptor, 10**7, 0)


@contextlib.contextmanager
def scratch(*cuts):
    with tempfile.TemporaryFile() as file:
        yield Scratch(file.fileno(), list(itertools.pairwise([0, *cuts, None])))


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr(copying, "back_off", lambda _: 0)


async def fill(reader, part, spare=3):
    await RangeDownload(await reader.open(b"/f"), part, lambda: spare, lambda _: None).fill()
    return part.content()


async def streamed(source):
    file = await Reader(source, Options()).open(b"/f")
    return b"".join([piece async for piece in file.stream()])


def test_only_bytes_that_match_nowhere_else_tell_a_place():
    assert telling_end(NOISE[:100_000]) == 4096
    assert telling_end(NOISE[:100_000] + bytes(10_000)) == 16_384
    for repeated in (bytes(9_000), b"abc" * 999, NOISE[:32_768]):
        assert telling_end(repeated * 20) is None


@pytest.mark.parametrize("name", CONTENTS)
@settings(max_examples=25)
@given(
    st.sets(st.integers(1, 1_999_999), min_size=2, max_size=4),
    st.lists(st.sampled_from([0, 0, EARLY, -1, 1, 4096]), max_size=8),
)
def test_ranges_are_right_or_else_the_file_comes_in_one_piece(run, name, cuts, shifts):
    reader = Reader(Misses(CONTENTS[name], shifts), Options())
    try:
        with scratch(*sorted(cuts)) as part:
            content = run(fill(reader, part))
    except (CannotResumeError, ChangedError):
        assert any(shifts)
        with scratch() as part:
            content = run(fill(reader, part))
    assert content == CONTENTS[name]


def test_a_join_that_one_run_left_unproved_is_proved_by_the_next(run):
    class StopsAtTheProof(Misses):
        def pieces(self, content, start):
            if start not in (0, 1_000_000, len(content) - 1):
                raise BusyError("too many users")
            return super().pieces(content, start)

    with scratch(1_000_000) as part:
        with pytest.raises(BusyError):
            run(fill(Reader(StopsAtTheProof(NOISE, [0, EARLY]), Options()), part))
        assert len(part.content()) == len(NOISE)
        with pytest.raises(CannotResumeError):
            run(fill(Reader(Misses(NOISE), Options()), part))


def test_a_resume_that_misses_its_place_is_tried_again(run):
    def source():
        return Misses(NOISE, itertools.cycle([EARLY, 0, 1, 0]), breaks_after=300_000)

    assert run(streamed(source())) == NOISE
    with scratch() as part:
        assert run(fill(Reader(source(), Options()), part)) == NOISE


def test_a_resume_among_zeros_is_proved_beyond_them(run):
    content = NOISE[:100_000] + bytes(900_000) + NOISE[:300_000]
    with scratch() as part:
        assert run(fill(Reader(Misses(content, [], 800_000), Options()), part)) == content
    with scratch(1_200_000) as part, pytest.raises(CannotResumeError):
        run(fill(Reader(Misses(content, [0, EARLY], 800_000), Options()), part, spare=0))


def test_a_read_that_goes_on_from_the_last_is_proved_by_it(run):
    file = run(Reader(Misses(NOISE, itertools.cycle([0, EARLY])), Options()).open(b"/f"))
    for start in range(0, len(NOISE), 400_000):
        assert run(file.read(start, start + 400_000)) == NOISE[start : start + 400_000]


@pytest.mark.parametrize(
    "refusal", [RefusedError("no"), TryAgainError("lost"), BusyError("no", names_a_limit=False)]
)
def test_an_offset_that_is_refused_in_any_way_is_done_without(run, refusal):
    class Refuses(Misses):
        def pieces(self, content, start):
            if start:
                raise refusal
            yield from super().pieces(content, start)

        def fetch(self, *arguments):
            self.breaks_after = None if self.fetched else 300_000
            return super().fetch(*arguments)

    assert run(streamed(Refuses(NOISE))) == NOISE
