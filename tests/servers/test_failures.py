"""Servers that cannot be listed in full. The rest is listed, and what is missing is named."""

import itertools
import json
import resource
import signal
import time

import pytest

from tests.support.scripted import Script, WithStat, scripted


def outside(entries, directory):
    return {path: each for path, each in entries.items() if not path.startswith(directory + b"/")}


class OnePlaceIsBad(WithStat):
    """`chunks` is all that is sent for /pub, by either command."""

    def chunks(self):
        raise NotImplementedError

    def do_STAT(self, argument):
        if self.cwd != b"/pub":
            return super().do_STAT(argument)
        self.reply("213-Listing")
        for chunk in self.chunks():
            self.request.sendall(chunk)
        return self.stall()

    def do_LIST(self, argument):
        if self.cwd != b"/pub":
            return super().do_LIST(argument)
        self.reply("150 Here it comes")
        with self.listener.accept()[0] as data:
            for chunk in self.chunks():
                data.sendall(chunk)
            return self.stall()


class Stalls(OnePlaceIsBad):
    def chunks(self):
        return [self.line(b"first", 1) + b"\r\n"]


class Drips(OnePlaceIsBad):
    def chunks(self):
        while not self.server.stopping.wait(0.6):
            yield b"x"


class DripsRows(OnePlaceIsBad):
    def chunks(self):
        while not self.server.stopping.wait(1.5):
            yield self.line(b"x", 1) + b"\r\n"


class ListsWithoutEnd(OnePlaceIsBad):
    def chunks(self):
        return itertools.repeat((self.line(b"again", 1) + b"\r\n") * 1000)


class SendsOneEndlessLine(OnePlaceIsBad):
    def chunks(self):
        return itertools.repeat(b"x" * 65536)


class HangsUp(OnePlaceIsBad):
    def chunks(self):
        yield self.line(b"first", 1) + b"\r\n"
        raise EOFError


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (Stalls, "next to nothing"),
        (Drips, "next to nothing"),
        (DripsRows, "next to nothing"),
        (ListsWithoutEnd, "more than the limit of 50,000 lines"),
        (SendsOneEndlessLine, "a line of more than 16,384 bytes"),
        (HangsUp, "closed the connection"),
    ],
)
def test_one_directory_fails_and_none_of_it_is_believed(script, cause, ftpcrawl):
    options = ["--timeout=2", "--retries=1", "--max-directory-entries=50000"]
    with scripted(script) as server:
        listed = ftpcrawl.list(server.url, *options, status=1)
    assert listed.entries == outside(server.expected, b"/pub")
    assert listed.stderr.startswith(f"failed: {server.site}/pub: ")
    assert cause in listed.stderr


def test_a_slow_but_steady_listing_outlasts_the_timeout(ftpcrawl):
    class Slow(Script):
        def send_data(self, lines):
            with self.listener.accept()[0] as data:
                for line in lines:
                    self.server.stopping.wait(0.3 if self.cwd == b"/slow" else 0)
                    data.sendall(line + b"\r\n")

    with scripted(Slow, {f"slow/f{n}": n for n in range(10)}) as server:
        assert ftpcrawl.list(server.url, "--timeout=2", "--retries=0").entries == server.expected


@pytest.mark.parametrize(("step", "line"), [("greet", "220-Welcome"), ("do_LIST", "150 Soon")])
def test_replies_that_drip_meet_a_deadline(step, line, ftpcrawl):
    def drip(self, *_):
        while not self.server.stopping.wait(0.1):
            self.reply(line + "." * 99)

    with scripted(type("Drips", (Script,), {step: drip})) as server:
        listed = ftpcrawl.list(server.url, "--timeout=2", "--retries=0", status=1)
    assert "next to nothing" in listed.stderr


@pytest.mark.parametrize(
    ("verb", "reply", "status"),
    [
        ("LIST", "550 broken: No such file or directory.", "failed"),
        ("LIST", "550 ENOENT: no such file or directory, stat '/pub/x'", "failed"),
        ("LIST", "550 Requested action not taken: internal server error", "failed"),
        ("LIST", "550 Requested action aborted: local error in processing", "failed"),
        ("CWD", "550 /pub: Input/output error", "failed"),
        ("LIST", "550 /pub: Permission denied", "denied"),
        ("CWD", "550 Requested action not taken. File unavailable.", "denied"),
    ],
)
def test_a_fault_of_the_server_is_no_denial(verb, reply, status, ftpcrawl):
    class Refuses(Script):
        def dispatch(self, asked, argument):
            is_bad = asked.decode() == verb and (argument if verb == "CWD" else self.cwd) == b"/pub"
            return self.reply(reply) if is_bad else super().dispatch(asked, argument)

    with scripted(Refuses) as server:
        listed = ftpcrawl.list(server.url, status=int(status == "failed"))
    assert listed.stderr == f"{status}: {server.site}/pub: {reply}\n"


def test_a_stalled_site_holds_up_no_other_and_an_interrupt_ends_it(ftpcrawl):
    class Mute(Script):
        greet = Script.stall

    with scripted(Mute) as mute, scripted(Stalls) as stalls, scripted(WithStat) as good:
        process = ftpcrawl.start(
            "ftpcrawl", "list", "--format=jsonl", mute.url, stalls.url, good.url
        )
        missing = {path.decode() for path in good.expected}
        while missing:
            row = json.loads(process.stdout.readline())
            missing -= {row["path"]} if row["site"] == good.site else set()
        assert mute.commands == []
        process.send_signal(signal.SIGINT)
        assert ftpcrawl.finish(process, status=1).stderr == "The crawl was interrupted.\n"


def test_a_listing_that_finds_nothing_not_even_the_dots(ftpcrawl):
    class LosesADirectory(WithStat):
        do_STAT = Script.unknown

        def transfer(self, lines):
            is_lost = self.cwd == b"/pub"
            return (
                self.reply("550 No such file or directory") if is_lost else super().transfer(lines)
            )

    with scripted(LosesADirectory) as server:
        assert ftpcrawl.list(server.url).stderr.startswith(f"denied: {server.site}/pub: ")


def test_a_wrong_password_is_sent_once(ftpcrawl):
    class Polite(Script):
        def do_PASS(self, _):
            self.reply("530 Login incorrect, please try again.")

    with scripted(Polite) as server:
        ftpcrawl.list(f"ftp://ann:wrong@{server.site}", status=1)
    assert server.commands.count(b"PASS wrong") == 1


def test_a_line_that_is_not_understood(ftpcrawl):
    class Mumbles(WithStat):
        def lines(self):
            return super().lines() + [b"\x1b[2Jwhat now"] * (self.cwd == b"/pub")

    with scripted(Mumbles) as server:
        listed = ftpcrawl.list(server.url, status=1)
    assert listed.entries == server.expected
    reason = "1 of its lines were not understood: \\x1b[2Jwhat now"
    assert listed.stderr == f"partial: {server.site}/pub: {reason}\n"


def test_error_text_in_place_of_a_listing(ftpcrawl):
    class Complains(Script):
        def lines(self):
            return [b"ls: .: Permission denied"] if self.cwd == b"/pub" else super().lines()

    with scripted(Complains) as server:
        assert ftpcrawl.list(server.url).stderr.startswith(f"denied: {server.site}/pub: ls: ")


@pytest.mark.parametrize(("base", "cut"), [(Script, 2000), (WithStat, 2000), (Script, 9998)])
def test_a_silent_cut_that_nothing_can_disprove(base, cut, ftpcrawl):
    class Cuts(base):
        def lines(self):
            return super().lines()[:cut]

    with scripted(Cuts, {f"big/f{n}": n for n in range(cut + 100)}) as server:
        listed = ftpcrawl.list(server.url, status=1)
    assert listed.stderr.startswith(f"partial: {server.site}/big: the listing has {cut:,} lines")


@pytest.mark.parametrize("options", [[], ["--no-pipelining"], ["--no-pipelining", "--method=list"]])
def test_a_directory_is_never_given_anothers_listing(options, ftpcrawl):
    class StaysPut(WithStat):
        def do_CWD(self, argument):
            if argument == b"/src/p3/doc":
                return self.reply("550 Forbidden")
            return self.reply("250 OK") if argument == b"/src/p7" else super().do_CWD(argument)

    with scripted(StaysPut) as server:
        listed = ftpcrawl.list(server.url, "--connections=1", *options)
    assert listed.entries == outside(outside(server.expected, b"/src/p3/doc"), b"/src/p7")
    assert f"{server.site}/src/p7: " in listed.stderr


@pytest.mark.parametrize("before", ["is empty", "has a growing file", "is a link"])
def test_a_cwd_that_does_nothing_is_noticed_whatever_came_before(before, ftpcrawl):
    class StaysPut(Script):
        def do_CWD(self, argument):
            if argument == b"/c":
                return self.reply("250 OK")
            is_link = argument == b"/b" and before == "is a link"
            return super().do_CWD(b"/z" if is_link else argument)

        def line(self, name, size):
            if name != b"log":
                return super().line(name, size)
            date = time.strftime("%b %d %H:%M", time.gmtime()).encode()
            return b"-rw-r--r-- 1 ftp ftp %d %s log" % (len(self.server.commands), date)

    tree = {"a/x": 1, "b": None, "c/own": 2, "z/y": 1}
    tree |= {"b/log": 1} if before == "has a growing file" else {}
    with scripted(StaysPut, tree) as server:
        listed = ftpcrawl.list(server.url, "--connections=1", "--no-pipelining")
    assert f"skipped: {server.site}/c: " in listed.stderr
    assert listed.entries == outside(listed.entries, b"/c")


def test_old_files_of_other_sizes_need_no_pwd(ftpcrawl):
    with scripted(Script, {f"d{n}/README": n for n in range(50)}) as server:
        listed = ftpcrawl.list(server.url, "--connections=1", "--no-pipelining")
    assert listed.entries == server.expected
    assert server.commands.count(b"PWD") < 5


def test_a_site_that_goes_away(ftpcrawl):
    class Dies(Script):
        def dispatch(self, verb, argument):
            if argument.startswith(b"/src") or hasattr(self.server, "is_dead"):
                self.server.is_dead = True
                raise EOFError
            super().dispatch(verb, argument)

    with scripted(Dies) as server:
        listed = ftpcrawl.list(server.url, "--retries=0", status=1)
    assert f"failed: {server.site}/src: " in listed.stderr
    assert b"/a.txt" in listed.entries


@pytest.mark.parametrize("names", ["the same", "different", "with a leaf"])
def test_an_endless_tree_ends_with_a_report(names, ftpcrawl):
    class Endless(WithStat):
        def children(self, path):
            if not path.startswith(b"/maze"):
                return super().children(path)
            if path.endswith(b"/leaf"):
                return {b"file": 1}
            leaf = {b"leaf": None} if names == "with a leaf" else {}
            mark = b"" if names == "the same" else b"%d" % (hash(path) % 1000)
            return {b"a" + mark: None, b"b" + mark: None, b"c" + mark: None, b"file": 1} | leaf

    with scripted(Endless, {"maze": None, "real/deep/er/file": 1}) as server:
        listed = ftpcrawl.list(server.url)
    assert outside(listed.entries, b"/maze") == server.expected
    assert len(listed.entries) < 20_000
    assert listed.stderr.startswith(f"skipped: {server.site}/maze/")


def test_the_limit_on_a_sites_entries(ftpcrawl):
    with scripted(WithStat) as server:
        listed = ftpcrawl.list(server.url, "--max-site-entries=10", status=1)
    assert f"{server.site} was cut short at the limit of 10 entries." in listed.stderr
    assert len(listed.entries) < len(server.expected)


def test_a_disk_with_no_room_for_a_large_listing(ftpcrawl):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    with scripted(WithStat, {f"big/f{n}": n for n in range(5000)}) as server:
        process = ftpcrawl.start("ftpcrawl", "list", server.url, preexec_fn=fill_the_disk)
        message = ftpcrawl.finish(process, status=1).stderr
    assert message == "ftpcrawl: A file could not be written: [Errno 27] File too large.\n"
