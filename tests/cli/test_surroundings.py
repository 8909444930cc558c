"""Commands under a scheduler, and settings that were written by hand."""

import json
import os

import pytest

from ftpcrawl.config.options import SAVED_SETTINGS, Options
from ftpcrawl.errors import UsageError
from tests.support.files import read_files, write_files
from tests.support.servers import FtpServer


@pytest.mark.long
@pytest.mark.parametrize("closed", [(1,), (2,), (0, 1, 2)])
def test_closed_streams_are_as_if_discarded(closed, ftpcrawl, catalog, root, tmp_path):
    def run(*arguments, status=0):
        process = ftpcrawl.start(
            "ftpcrawl", *arguments, preexec_fn=lambda: [*map(os.close, closed)]
        )
        return ftpcrawl.finish(process, status)

    write_files(root, files := {"a.txt": b"a", "b.txt": b"b"})
    with FtpServer("vsftpd", root) as server:
        run("crawl", server.url)
        run("get", server.url, "--to", tmp_path / "copy")
    assert read_files(tmp_path / "copy") == files
    assert ftpcrawl.search("txt") == sorted(files)
    assert run("search", "absent", "--format=jsonl", status=None).stdout == ""


def saved(home, **values):
    (home / SAVED_SETTINGS).write_text(json.dumps(values))
    return Options.named({"home": home})


def test_saved_settings_may_have_the_types_of_json(tmp_path):
    options = saved(tmp_path, exclude=["*.bin", "a,b"], depth=3, inside=True, proxy=None)
    assert options == saved(tmp_path, exclude=r"*.bin,a\,b", depth="3", inside="yes")
    assert len(options.exclude) == 2
    assert not saved(tmp_path, exclude=[]).exclude
    with pytest.raises(UsageError, match="exclude must be text"):
        saved(tmp_path, exclude={"*.bin": True})
