"""Large folders, limits and lost connections, on a real OpenSSH."""

import pytest

from ftpcrawl.model.listings import START, Directory
from ftpcrawl.walk.lister import Lister
from ftpcrawl.walk.listing_queue import listings_of
from tests.support.files import write_files
from tests.support.openssh import PIN


async def listed(source, options, *paths):
    return [each async for each in listings_of(Lister(source, options), map(Directory, paths))]


@pytest.mark.parametrize(("most", "status"), [(250, "complete"), (249, "failed")])
def test_a_folder_may_have_only_so_many_entries(server, using, most, status):
    write_files(server.root, {f"many/{n}": b"" for n in range(250)})

    def work(source, options):
        return listed(source, options, b"/~/many")

    (listing,) = using(server.url_with_password, work, pin=PIN, max_directory_entries=most)
    assert (listing.status, listing.count) == (status, 250 if status == "complete" else 0)


def test_a_folder_that_has_become_a_link_is_not_listed(server, using):
    write_files(server.root, {"secret/inner/key": b"", "open/inner/a": b"", "was": "-> secret"})

    async def work(source, options):
        await source.list([Directory(b"/~", origin=START)], 100)
        return await listed(source, options, b"/~/was", b"/~/was/inner", b"/~/open/inner")

    found = using(server.url_with_password, work, pin=PIN)
    assert {each.directory.path: (each.status, each.count) for each in found} == {
        b"/~/was": ("skipped", 0),
        b"/~/was/inner": ("skipped", 0),
        b"/~/open/inner": ("complete", 1),
    }


def test_it_connects_again_after_a_loss_or_a_hang_up(server, using):
    write_files(server.root, {"a": b"abc"})
    logged = len(server.log)

    async def work(source, _):
        sizes = []
        for end in (server.drop_connections, source.hang_up, source.hang_up):
            sizes.append((await source.entry(b"/~/a")).size)
            end()
        return sizes

    assert using(server.url_with_password, work, pin=PIN) == [3, 3, 3]
    assert server.log[logged:].count("Accepted password") == 3
