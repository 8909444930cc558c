import contextlib
import csv
import io
import json
import os
import pty
import subprocess
import sys
from concurrent.futures import Future

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.model.names import printable
from ftpcrawl.rows import ENTRY_FIELDS, RowWriter, defused, json_lines
from tests.support.commands import BIN
from tests.support.scripted import Script, WithStat, scripted

TREE = {"=1+1": 1, "pub/tab\there, é": 2048}


def test_formats(ftpcrawl):
    with scripted(WithStat, TREE) as server:
        table, urls, text = (
            ftpcrawl("list", server.url, f"--format={style}").stdout
            for style in ("table", "urls", "csv")
        )
    assert table.splitlines()[1:] == [
        f"dir\t-\t2020-03-05T00:00:00Z\t{server.site}\t/pub",
        f"file\t2048\t2020-03-05T00:00:00Z\t{server.site}\t/pub/tab\\there, é",
    ]
    assert urls.split()[1] == f"{server.url}/pub/tab%09here%2C%20%C3%A9"
    assert [row["name"] for row in csv.DictReader(io.StringIO(text))] == [
        "'=1+1",
        "pub",
        "tab\there, é",
    ]


def test_feeds_have_one_row_for_each_entry(ftpcrawl, catalog, tmp_path):
    with scripted(WithStat, TREE) as server:
        feeds = ["-O", tmp_path / "files.csv", "-O", tmp_path / "files.jsonl"]
        ftpcrawl.scrapy("-a", f"sites={server.url}", *feeds)
        assert (tmp_path / "files.csv").read_text() == ftpcrawl(
            "list", server.url, "--format=csv"
        ).stdout
        exported = list(map(json.loads, (tmp_path / "files.jsonl").read_text().splitlines()))
        assert exported == ftpcrawl.list(server.url).rows
    assert catalog.entries() == server.expected


def test_output_that_cannot_be_written_is_a_failure(ftpcrawl, catalog):
    with scripted(WithStat) as server, open("/dev/full", "w") as full:
        listed = ftpcrawl.finish(ftpcrawl.start("ftpcrawl", "list", server.url, stdout=full), 1)
        exported = ftpcrawl.scrapy("-a", f"sites={server.url}", "-O", "/dev/full:csv", status=1)
    assert (
        listed.stderr
        == "ftpcrawl: A file could not be written: [Errno 28] No space left on device.\n"
    )
    assert "No space left on device" in exported.stderr


def test_a_closed_pipe_ends_the_listing_quietly(ftpcrawl):
    with scripted(WithStat) as server:
        reader, writer = os.pipe()
        os.close(reader)
        process = ftpcrawl.start("ftpcrawl", "list", server.url, stdout=writer)
        os.close(writer)
        assert ftpcrawl.finish(process, status=141).stderr == ""


def test_a_terminal_gets_progress_and_a_summary(ftpcrawl, catalog):
    ftpcrawl.environment["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    with scripted(WithStat, TREE) as server:
        process = ftpcrawl.start("ftpcrawl", "crawl", server.url, stdout=theirs, stderr=theirs)
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while data := terminal.read(4096):
                screen += data
        ftpcrawl.finish(process)
    for shown in (b"of 1 sites done", b"Listed 2 files (2.0 KiB) in 2 directories", b"RESULT"):
        assert shown in screen


def test_a_crawl_listens_on_no_port(ftpcrawl, catalog):
    class LooksAtTheClient(Script):
        def greet(self):
            client = psutil.Process(started.result(60).pid)
            states.update(each.status for each in client.net_connections("tcp"))
            super().greet()

    states, started = set(), Future()
    with scripted(LooksAtTheClient, {"a": 1}) as server:
        started.set_result(ftpcrawl.start("scrapy", "crawl", "ftp", "-a", f"sites={server.url}"))
        ftpcrawl.finish(started.result())
    assert psutil.CONN_ESTABLISHED in states
    assert psutil.CONN_LISTEN not in states


@pytest.mark.parametrize(("module", "unwanted"), [("search", "scrapy"), ("crawl", "pymongo")])
def test_a_command_imports_only_what_it_needs(module, unwanted):
    code = f"import sys, ftpcrawl.cli.commands.{module}; print({unwanted!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


ROWS = st.lists(st.tuples(st.text(), st.none() | st.integers() | st.text() | st.booleans()))


@given(ROWS)
def test_rows_are_written_as_the_standard_library_would(rows):
    lines = [json.dumps({"a": a, "b": b}, ensure_ascii=False) + "\n" for a, b in rows]
    assert json_lines(["a", "b"], rows) == lines
    RowWriter(written := io.StringIO(), ["a", "b"], "csv").write(rows)
    csv.writer(wanted := io.StringIO()).writerows([["a", "b"], *(map(defused, r) for r in rows)])
    assert written.getvalue() == wanted.getvalue()


@given(ROWS)
def test_no_cell_breaks_out_of_a_piped_table(rows):
    RowWriter(written := io.StringIO(), ["a", "b"], "table").write(rows)
    assert [line.split("\t") for line in written.getvalue().split("\n")[:-1]] == [
        [printable(a), "-" if b is None else printable(str(b))] for a, b in rows
    ]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_aligned_columns_readable_sizes_and_marks():
    RowWriter(screen := Terminal(), ("site", "bytes"), "table").write(
        [("物理", 2048), ("abcde", None)]
    )
    assert screen.getvalue().splitlines() == ["SITE   BYTES", "物理   2.0 KiB", "abcde  -"]
    rows = [(site, "/x", "x", "file", 1, *[None] * 6) for site in "ab"]
    RowWriter(screen := Terminal(), ENTRY_FIELDS, "table", down={"b": "offline"}).write(rows)
    assert [line.split()[2:] for line in screen.getvalue().splitlines()] == [
        ["a/x"],
        ["b/x", "[offline]"],
    ]


def test_bash_completes_commands_and_options(ftpcrawl):
    ask = "COMP_WORDS=(ftpcrawl sites edit --insi); COMP_CWORD=3"
    ask += "; _ftpcrawl_completion ftpcrawl; echo ${COMPREPLY[@]}"
    script = ftpcrawl("completion", "bash").stdout + ask
    path = {"PATH": f"{BIN}:{os.defpath}"}
    offered = subprocess.check_output(["bash"], input=script, text=True, env=path).split()
    assert offered == ["--inside", "--inside-megabytes", "--inside-texts"]
