"""Servers that depart from the protocol, made by a relay before a real one."""

import asyncio
import random
import sys
from pathlib import Path

import pytest

from ftpcrawl.model.listings import Directory
from ftpcrawl.model.source_errors import ChangedError
from ftpcrawl.sources.source import Question
from ftpcrawl.transfer.reader import Reader
from ftpcrawl.walk.lister import Lister
from ftpcrawl.walk.listing_queue import listings_of
from tests.support import odd_sftp
from tests.support.files import write_files
from tests.support.openssh import PIN, SshServer, openssh

BIG = random.Random(1).randbytes(3_500_000)
FOLDERS = [b"/~/%d" % n for n in range(12)]
FILES = {
    "big": BIG,
    "odd/with|slash": b"",
    "odd/plain": b"",
    "hangs/a": b"",
    **{f"{n}/file": b"%d" % n for n in range(12)},
}


@pytest.fixture(scope="module")
def relayed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    real = openssh() / "usr/lib/openssh/sftp-server"
    subsystem = f"{sys.executable} -IS {Path(odd_sftp.__file__)} {real} {folder}/fault"
    with SshServer(root=write_files(folder, FILES), subsystem=subsystem) as server:
        yield server


@pytest.fixture
def on_server_with(relayed, using):
    def run(fault, work, **given):
        (relayed.root / "fault").write_text(fault)
        return using(relayed.url_with_password, work, pin=PIN, **given)

    return run


async def content(reader, path):
    file = await reader.open(path)
    return b"".join([piece async for piece in file.stream(is_size_promised=False)])


def big_file(source, options):
    return content(Reader(source, options), b"/~/big")


def listing_of(*paths):
    async def work(source, options):
        found = listings_of(Lister(source, options), map(Directory, paths))
        return {each.directory.path: each async for each in found}

    return work


@pytest.mark.parametrize("fault", ["short reads", "drops", "no sizes", "no queue"])
def test_a_file_comes_whole(on_server_with, fault):
    assert on_server_with(fault, big_file, timeout=2) == BIG


def test_a_file_that_ends_early_is_not_taken(on_server_with):
    with pytest.raises(ChangedError, match="shorter"):
        on_server_with("early end", big_file)


@pytest.mark.parametrize("fault", ["one handle", "no queue"])
def test_every_folder_is_listed(on_server_with, fault):
    found = on_server_with(fault, listing_of(*FOLDERS), timeout=2)
    assert [(found[path].status, found[path].count) for path in FOLDERS] == [("complete", 1)] * 12


def test_a_second_transfer_that_is_refused_is_tried_alone(on_server_with):
    async def work(source, options):
        reader = Reader(source, options)
        return await asyncio.gather(*(content(reader, path + b"/file") for path in FOLDERS))

    assert on_server_with("one handle", work) == [b"%d" % n for n in range(12)]


def test_with_no_pipelining_no_request_is_queued(on_server_with):
    assert on_server_with("no queue", big_file, pipelining=False, retries=0) == BIG


def test_a_name_with_a_slash_is_reported_and_left_out(on_server_with):
    (listing,) = on_server_with("", listing_of(b"/~/odd")).values()
    assert (listing.status, [each.name for each in listing.entries]) == ("partial", [b"plain"])
    assert "../../evil" in listing.reason


@pytest.mark.long
def test_a_path_that_hangs_costs_only_itself(on_server_with):
    found = on_server_with("", listing_of(b"/~/hangs", *FOLDERS), timeout=2, retries=1)
    assert [found[path].status for path in (b"/~/hangs", *FOLDERS)] == ["failed"] + [
        "complete"
    ] * 12

    def stat(source, _):
        return source.stat([Question(path) for path in (b"/~/hangs", *FOLDERS)])

    hung, *others = on_server_with("", stat, timeout=2, retries=1)
    assert ("no answer" in hung.failure, [each.is_folder for each in others]) == (True, [True] * 12)
