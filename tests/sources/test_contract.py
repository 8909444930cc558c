"""What every source must do. A new protocol adds its real servers to `SERVERS`."""

import asyncio
import contextlib
import os
import random
import shutil
import subprocess
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import Options
from ftpcrawl.model.bases import Base
from ftpcrawl.model.entries import Version
from ftpcrawl.model.listings import START, Directory
from ftpcrawl.model.source_errors import ChangedError, RefusedError, SiteLostError
from ftpcrawl.model.urls import parse_url
from ftpcrawl.sources.ls_lr import LsLr, LsLrSource
from ftpcrawl.sources.opening import open_source
from ftpcrawl.sources.rebased import rebased
from ftpcrawl.sources.source import Question
from tests.support.files import NOON, write_files
from tests.support.memory import MemorySource
from tests.support.openssh import PIN, SshServer
from tests.support.servers import KINDS, FtpServer
from tests.support.web_servers import WebServer

BIG = random.Random(1).randbytes(6_000_000)
FILES = {
    "pub/big.bin": BIG,
    "pub/empty": b"",
    "pub/.hidden": b"dot",
    "pub/two words/résumé.txt": b"accents",
    "pub/current": "-> two words",
    **{f"many/{n}": b"x" * n for n in range(1_200)},
}
SERVERS = ["memory", "rebased", *KINDS, "openssh"]
WEB_SERVERS = ["nginx", "apache"]  # they show no links, and may hide dot files
_on = partial(pytest.mark.parametrize, "opener", indirect=True, scope="module")
with_bytes = _on([*SERVERS, *WEB_SERVERS])
every = _on([*SERVERS, *WEB_SERVERS, "ls-lR"])
with_links = _on([*SERVERS, "ls-lR"])


@pytest.fixture(scope="module")
def disk():
    root = Path(tempfile.mkdtemp(prefix="tree-"))
    root.chmod(0o755)
    write_files(root, FILES)
    for name in FILES:
        os.utime(root / name, (NOON, NOON), follow_symlinks=False)
    yield root
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def opener(request, disk, tmp_path_factory):
    if request.param == "memory":
        yield lambda: MemorySource(FILES)
    elif request.param == "rebased":
        moved = {f"far/away/{name}": content for name, content in FILES.items()}
        yield lambda: rebased(MemorySource(moved), Base(on_server=b"/far/away"))
    elif request.param == "ls-lR":
        file = tmp_path_factory.mktemp("listing") / "ls-lR"
        file.write_bytes(subprocess.check_output(["ls", "-laR"], cwd=disk, env={"LC_ALL": "C"}))
        yield lambda: LsLrSource(LsLr(file, b"/"), Options())
    elif request.param == "openssh":
        with SshServer(root=disk) as server:
            address, home = parse_url(server.url_with_password)
            address = replace(address, base=Base(on_server=home))
            login = Login(address, Options(pin=PIN, ssh_key="none"), False)
            yield lambda: open_source(login, for_files=True)
    else:
        kind = WebServer if request.param in WEB_SERVERS else FtpServer
        with kind(request.param, disk) as server:
            login = Login(parse_url(server.url).address, Options(connections=1), False)
            yield lambda: open_source(login, for_files=True)


@pytest.fixture
def source(opener, run):
    async def opened():
        return opener()

    with contextlib.closing(run(opened())) as source:
        yield source


async def listings(source, *paths, max_entries=10_000):
    found, left = {}, [Directory(path, origin=START) for path in paths]
    while left:
        done, left = await source.list(left, max_entries)
        found |= {each.directory.path: each for each in done}
    return [found[path] for path in paths]


async def fetched(source, path, version, start=0, stop=None):
    pieces = []
    await source.fetch(path, version, lambda *piece: pieces.append(piece), start, stop).run()
    for data, position in pieces:
        assert position == start
        start += len(data)
    return b"".join(data for data, _ in pieces)


@every
def test_a_listing_has_each_entry_as_it_is(source, run):
    top, inner = run(listings(source, b"/pub", b"/pub/two words"))
    assert (top.status, inner.status) == ("complete", "complete")
    assert {
        each.name: (each.type, each.size) for each in top.entries if each.name != b"current"
    } == {
        b"big.bin": ("file", len(BIG)),
        b"empty": ("file", 0),
        b"two words": ("dir", None),
        **({} if top.hides_dot_files else {b".hidden": ("file", 3)}),
    }
    assert [each.name.decode() for each in inner.entries] == ["résumé.txt"]


@every
def test_a_missing_folder_is_not_an_empty_one(source, run):
    missing, after = run(listings(source, b"/pub/none", b"/pub/two words"))
    assert (missing.status != "complete", missing.count, bool(missing.reason)) == (True, 0, True)
    assert (after.status, after.count) == ("complete", 1)
    (found,) = run(source.resolve([b"/pub/none"]))
    assert not found.is_folder


@every
def test_a_large_listing_is_not_kept_in_memory(source, run):
    run(listings(source, b"/pub"))
    (listing,) = run(listings(source, b"/many", max_entries=100))
    names = [int(each.name) for chunk in listing.chunks(500) for each in chunk.entries]
    assert (listing.entries, sorted(names)) == ([], list(range(1_200)))


@with_links
def test_an_entry_shows_a_link_as_a_link(source, run):
    link, file = (run(source.entry(path)) for path in (b"/pub/current", b"/pub/big.bin"))
    assert (link.type, link.target, file.type, file.size) == (
        "link",
        b"two words",
        "file",
        len(BIG),
    )
    assert run(source.entry(b"/pub/none")) is run(source.entry(b"/none/none")) is None


@every
def test_once_closed_it_lists_nothing(source, run):
    source.close()
    (listing,) = run(listings(source, b"/pub"))
    assert (listing.status, bool(source.error), source.findings.contact) == ("failed", True, None)


@with_bytes
def test_a_check_logs_in(source, run):
    assert source.findings.contact is None
    run(source.check())
    assert (source.findings.has_logged_in, source.error) == (True, None)
    source.close()
    with pytest.raises(SiteLostError):
        run(source.stat([Question(b"/pub/empty")]))


@with_bytes
def test_resolving_tells_folders_from_the_rest(source, run):
    folder, link, file, none = run(
        source.resolve([b"/pub/two words", b"/pub/current", b"/pub/empty", b"/none"])
    )
    assert (folder.is_folder, link.is_folder) == (True, True)
    if not source.findings.most_links:
        assert folder.real == b"/pub/two words"
        assert link.real in (b"/pub/two words", b"/pub/current")
    assert (file.is_folder, none.is_folder, bool(file.refusal and none.refusal)) == (
        False,
        False,
        True,
    )


@with_bytes
def test_answers_keep_the_order_of_their_questions(source, run):
    asked = [Question(b"/many/%d" % n) for n in range(300)]
    others = [Question(b"/pub/current", may_be_folder=True), Question(b"/none"), Question(b"/a\nb")]
    *files, link, none, unsendable = run(source.stat(asked + others))
    assert [each.version for each in files] == [Version(n, NOON) for n in range(300)]
    assert (link.is_folder, none.version, unsendable.version) == (True, (None, None), (None, None))


@with_bytes
def test_a_transfer_gives_the_range_that_was_asked_for(source, run):
    version = Version(len(BIG), NOON)
    for start, stop in [(0, None), (5_000_000, None), (0, 10), (1_000_000, 1_000_999), (0, None)]:
        assert run(fetched(source, b"/pub/big.bin", version, start, stop)) == BIG[start:stop]
    assert run(fetched(source, b"/pub/empty", Version(0, NOON))) == b""
    assert run(fetched(source, b"/many/3", Version(None, None))) == b"xxx"


@with_bytes
@pytest.mark.parametrize("version", [Version(2, NOON), Version(4, NOON), Version(3, NOON - 1)])
def test_a_transfer_of_another_version_fails_alone(version, source, run):
    with pytest.raises(ChangedError):
        run(fetched(source, b"/many/3", version))
    with pytest.raises(RefusedError):
        run(fetched(source, b"/none", version))
    assert run(fetched(source, b"/many/3", Version(3, NOON))) == b"xxx"


@with_bytes
def test_the_takers_error_is_raised_as_it_is(source, run):
    def take(*_):
        raise OSError("the disk is full")

    with pytest.raises(OSError, match="the disk is full"):
        run(source.fetch(b"/pub/big.bin", Version(len(BIG), NOON), take).run())


@with_bytes
def test_a_paused_transfer_can_be_resumed_or_cancelled(source, run):
    async def scenario():
        pieces, has_piece = [], asyncio.Event()

        def take(data, _):
            pieces.append(data)
            transfer.pause()
            has_piece.set()

        transfer = source.fetch(b"/pub/big.bin", Version(len(BIG), NOON), take)
        running = asyncio.create_task(transfer.run())
        for count in (1, 2):
            await has_piece.wait()
            assert len(pieces) == count
            has_piece.clear()
            transfer.resume()
        running.cancel()
        await asyncio.wait([running])
        count = len(pieces)
        assert await fetched(source, b"/many/3", Version(3, NOON)) == b"xxx"
        assert len(pieces) == count

    run(scenario())


def test_a_rebased_source_has_only_its_base_and_the_way_there(run):
    links = {"m/many/in": "-> /m/a", "m/many/out": "-> /a", "m/many/near": "-> ../a"}
    files = {"m/a": b"a", "a": b"outside", **{f"m/many/{n}": b"" for n in range(1_001)}}
    source = rebased(MemorySource(files | links), Base(b"/pub/gnu", b"/m"))
    top, outside, many = run(listings(source, b"/", b"/m", b"/pub/gnu/many", max_entries=1))
    assert ([each[:2] for each in top.entries], outside.status) == ([(b"pub", "dir")], "denied")
    assert many.spool
    targets = {e.name: e.target for chunk in many.chunks(500) for e in chunk.entries if e.target}
    assert targets == {b"in": b"/pub/gnu/a", b"out": b"/a", b"near": b"../a"}
    assert run(source.entry(b"/pub/gnu/many/in")).target == b"/pub/gnu/a"
    told = run(source.stat([Question(path) for path in (b"/a", b"/pub/gnu/a", b"/pub")]))
    assert [(bool(each.refusal), each.version.size, each.is_folder) for each in told] == [
        (True, None, False),
        (False, 1, False),
        (False, None, True),
    ]
    resolved = run(source.resolve([b"/pub", b"/m", b"/pub/gnu/many"]))
    assert [each.real for each in resolved] == [b"/pub", None, b"/pub/gnu/many"]
    with pytest.raises(RefusedError):
        source.fetch(b"/a", Version(7, NOON), print)


def test_real_paths_are_the_sites_own_although_a_link_leads_to_its_base(root, run):
    links = {"mirror": "-> disk", "disk/in": "-> pub", "disk/out": "-> ../pub"}
    write_files(root, {"disk/pub/a": b"", "pub/b": b"", **links})

    async def real_paths(address):
        login = Login(replace(address, base=Base(on_server=b"/mirror")), Options(), False)
        with contextlib.closing(open_source(login)) as source:
            return [each.real for each in await source.resolve([b"/", b"/in", b"/out"])]

    with FtpServer("vsftpd", root) as server:
        assert run(real_paths(parse_url(server.url).address)) == [b"/", b"/pub", b"/../pub"]
