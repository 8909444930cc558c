"""Whatever a source does with offsets, versions and connections, the reader gives no wrong byte."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import Version
from ftpcrawl.model.source_errors import (
    CannotResumeError,
    ChangedError,
    RefusedError,
    TryAgainError,
)
from ftpcrawl.transfer import reader
from ftpcrawl.transfer.reading import copying
from tests.support.memory import File, MemorySource

OLD, NEW = (random.Random(seed).randbytes(200_000) for seed in (1, 2))


class IgnoresOffsets(MemorySource):
    def pieces(self, content, start):
        return super().pieces(content, 0)


class TakesOffsetsLate(MemorySource):
    pending = 0

    def pieces(self, content, start):
        start, self.pending = self.pending, start
        return super().pieces(content, start)


class WrapsOffsets(MemorySource):
    def pieces(self, content, start):
        return super().pieces(content, start % 2**16)


class RefusesOffsets(MemorySource):
    def pieces(self, content, start):
        if start:
            raise CannotResumeError("no")
        return super().pieces(content, start)


class BreaksOff(MemorySource):
    def pieces(self, content, start):
        yield content[start : start + 30_000]
        if start + 30_000 < len(content):
            self.meanwhile()
            raise TryAgainError("the connection was lost")

    def meanwhile(self):
        pass


class IsReplaced(BreaksOff):
    def meanwhile(self):
        self.tree[b"/f"] = File(NEW, 1)


class TellsNoTime(IsReplaced):
    def version(self, path):
        return Version(len(OLD), None)


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr(copying, "back_off", lambda _: 0)


async def opened(source, path=b"/f", links=None):
    return await reader.Reader(source, Options()).open(path, None, links)


async def streamed(file, *ends, into=None):
    pieces = [] if into is None else into
    async for piece in file.stream(*ends):
        pieces.append(piece)
    return b"".join(pieces)


@pytest.mark.parametrize(
    "kind", [MemorySource, IgnoresOffsets, WrapsOffsets, RefusesOffsets, BreaksOff]
)
@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 199_999), st.integers(1, 200_000)), max_size=4))
def test_every_range_is_the_files_own(run, kind, ranges):
    file = run(opened(kind({"f": OLD})))
    for start, length in ranges:
        assert run(file.read(start, start + length)) == OLD[start : start + length]
        assert run(streamed(file, start, start + length)) == OLD[start : start + length]


def test_an_offset_that_is_left_over_is_an_error_and_is_then_not_used(run):
    file = run(opened(TakesOffsetsLate({"f": OLD})))
    with pytest.raises(ChangedError):
        run(file.read(100_000, 100_010))
    assert run(file.read(100_000, 100_010)) == OLD[100_000:100_010]


def test_offsets_are_proved_once_and_a_caller_may_refuse_to_do_without(run):
    file = run(opened(source := MemorySource({"f": OLD})))
    for start in (70_000, 0, 150_000):
        run(file.read(start, start + 5))
    assert source.fetched == [199_999, 70_000, 0, 150_000]
    with pytest.raises(CannotResumeError):
        run(run(opened(IgnoresOffsets({"f": OLD}))).read(5, 10, may_skip=False))


@pytest.mark.parametrize(
    ("kind", "error"), [(IsReplaced, ChangedError), (TellsNoTime, TryAgainError)]
)
def test_two_versions_are_never_joined(run, kind, error):
    with pytest.raises(error):
        run(streamed(run(opened(kind({"f": OLD}))), into=(pieces := [])))
    assert OLD.startswith(b"".join(pieces))
    with pytest.raises(error):
        run(run(opened(kind({"f": OLD}))).read(0, len(OLD)))


def test_a_short_range_of_a_file_that_has_changed_is_not_given(run):
    file = run(opened(source := MemorySource({"f": OLD})))
    source.tree[b"/f"] = File(NEW, 1)
    with pytest.raises(ChangedError):
        run(streamed(file, 0, 10, into=(pieces := [])))
    assert pieces == []


def test_only_the_links_that_are_allowed_lead_to_a_file(run):
    source = MemorySource({"private/f": b"secret", "pub/in": "-> ../private", "pub/f": "-> in/f"})
    for path in (b"/pub/in/f", b"/pub/f"):
        with pytest.raises(RefusedError):
            run(opened(source, path, links=()))
    assert run(opened(source, b"/pub/in/f", links=[(b"/pub/in", b"../private")])).size == 6
