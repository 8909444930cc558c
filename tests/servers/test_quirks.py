"""Servers that misbehave, and are listed exactly all the same, with no option."""

import posixpath
import re
import socket
import threading

import pytest

from tests.support.scripted import Script, WithMlsd, WithStat, scripted
from tests.support.servers import free_port

QUIRKS = []


def quirk(script):
    QUIRKS.append(script)
    return script


@quirk
class PasvNamesAnotherHost(Script):
    do_EPSV = Script.unknown

    def do_PASV(self, argument):
        super().do_PASV(argument, "127,9,9,9")


@quirk
class EpsvAnsweredWith227(Script):
    do_EPSV = Script.do_PASV


@quirk
class EpsvPortIsClosed(Script):
    def do_EPSV(self, _):
        self.listen()
        self.reply(f"229 (|||{free_port()}|)")


@quirk
class EpsvPortNeverAnswers(Script):
    def do_EPSV(self, _):
        # With its backlog full, a listener drops further handshakes.
        self.full = socket.create_server(("127.0.0.1", 0), backlog=0)
        self.filler = socket.create_connection(self.full.getsockname())
        self.listen()
        self.reply(f"229 (|||{self.full.getsockname()[1]}|)")


@quirk
class PasvRefused(Script):
    do_PASV = Script.unknown


@quirk
class FinalReplyBeforeData(Script):
    def transfer(self, lines):
        self.reply("150 Here it comes", "226 Done")
        self.send_data(lines)


@quirk
class NoMark(Script):
    def transfer(self, lines):
        self.send_data(lines)
        self.reply("226 Done")


@quirk
class Says125And250(Script):
    def transfer(self, lines):
        self.reply("125 Already open")
        self.send_data(lines)
        self.reply("250 Done")


@quirk
class FailsOnceThenSays226Late(Script):
    def transfer(self, lines):
        if self.cwd != b"/pub" or hasattr(self.server, "has_failed"):
            return super().transfer(lines)
        self.server.has_failed = True
        self.reply("150 Here it comes")
        self.send_data(lines[:1])
        return self.reply("426 Aborted", "226 Closing")


@quirk
class OtherCodesInsideReplies(WithStat):
    def greet(self):
        self.reply("120 Soon", "220-Hello", "530 of our files are new", "220 Ready")

    def reply(self, *lines):
        super().reply(*(["250-Notice", "550 mirrors", "250"] if lines == ("250 OK",) else lines))


@quirk
class TwoRepliesToEachCommand(WithStat):
    def reply(self, *lines):
        super().reply(*lines)
        if len(lines) == 1 and lines[0][:3] in ("230", "250", "226"):
            super().reply(*lines)


@quirk
class LineFeedsOnly(WithStat):
    def reply(self, *lines):
        self.request.sendall(
            b"".join((x if isinstance(x, bytes) else x.encode()) + b"\n" for x in lines)
        )


@quirk
class EmptyIsAnError(Script):
    def transfer(self, lines):
        return super().transfer(lines) if lines else self.reply("450 No files found")


@quirk
class RefusesListOptions(Script):
    def do_LIST(self, argument):
        return self.reply("501 No options") if argument else super().do_LIST(argument)


@quirk
class TakesListOptionsForAName(Script):
    def do_LIST(self, argument):
        self.transfer([] if argument else self.lines())


@quirk
class HidesDotFilesWithoutDashA(Script):
    def do_LIST(self, argument):
        self.transfer([x for x in self.lines() if argument == b"-a" or b" ." not in x])


@quirk
class StatHidesDotFiles(Script):
    def do_STAT(self, _):
        self.reply("213-Listing", *(x for x in self.lines() if b" ." not in x), "213 End")


@quirk
class MlsdHidesDotFiles(WithMlsd):
    def do_MLSD(self, _):
        shown = [child for child in self.children(self.cwd).items() if child[0][:1] != b"."]
        self.transfer([self.mlsd_line(*child) for child in shown])


@quirk
class MlsdHidesDotFilesAndStatFailsOnce(MlsdHidesDotFiles, WithStat):
    def do_STAT(self, argument):
        return self.reply("451 Not now") if self.cwd == b"/pub" else super().do_STAT(argument)


@quirk
class MlsdGivesSizesOnRequest(WithMlsd):
    features, was_asked = ("MLST type*;size;modify;",), False

    def do_OPTS(self, argument):
        self.was_asked = argument.startswith(b"MLST type;size;")
        self.reply("200 OK")

    def mlsd_line(self, name, size):
        line = super().mlsd_line(name, size)
        return line if self.was_asked else re.sub(rb"size=\d+;", b"", line)


@quirk
class PwdHasARemarkInQuotes(WithStat):
    def do_PWD(self, _):
        self.reply(b'257 "%s" is the "current" directory' % self.cwd)


@quirk
class StatPrefixesItsLines(WithStat):
    def do_STAT(self, _):
        self.reply("211-Listing", *(b"211-" + line for line in self.lines()), "211 End")


@quirk
class StatGivesServerStatus(Script):
    def do_STAT(self, _):
        self.reply("211-Status", " Connected", " TYPE: ASCII", "211 End")


@quirk
class StatIsNeverAnswered(Script):
    def do_STAT(self, _):
        self.stall()


@quirk
class StatWorksOnlyAtTheTop(WithStat):
    def do_STAT(self, argument):
        return super().do_STAT(argument) if self.cwd == b"/" else self.reply("213-", "213 End")


@quirk
class MlsdAdvertisedButRefused(WithMlsd):
    do_MLSD = Script.unknown


@quirk
class MlsdWorksOnlyAtTheTop(WithMlsd):
    def do_MLSD(self, argument):
        if self.cwd == b"/" or not self.children(self.cwd):
            return super().do_MLSD(argument)
        return self.reply("550 No")


@quirk
class MlsdWithRealPaths(WithMlsd):
    def do_MLSD(self, _):
        own = [b"Type=cdir; " + self.cwd, b"Type=pdir; " + posixpath.dirname(self.cwd)]
        children = self.children(self.cwd).items()
        self.transfer(own + [self.mlsd_line(posixpath.join(self.cwd, n), s) for n, s in children])


@quirk
class DosListings(Script):
    def line(self, name, size):
        return b"03-05-20  10:11AM %s %s" % (
            b"      <DIR>         " if size is None else b"%20d" % size,
            name,
        )


@quirk
class DropsQueuedCommands(WithStat):
    def read_command(self):
        line, self.unread = super().read_command(), b""
        return line


@quirk
class DropsCommandsOnlyInLongQueues(WithStat):
    def read_command(self):
        line = super().read_command()
        if self.unread.count(b"\n") == 16:
            self.unread = self.unread.split(b"\n", 3)[3]  # three: the rest stay in step
        return line


@quirk
class ReordersQueuedCommands(WithStat):
    def read_command(self):
        line = super().read_command()
        if line.startswith(b"CWD") and self.unread.startswith(b"STAT"):
            line, self.unread = super().read_command(), line + b"\r\n" + self.unread
        return line


@quirk
class QueuedPasvBreaksTheTransfer(Script):
    def transfer(self, lines):
        super().transfer(lines[:-1] if b"EPSV" in self.unread else lines)


@quirk
class HangsUpEveryFewCommands(WithStat):
    served = 0

    def dispatch(self, verb, argument):
        self.served += 1
        if self.served > 14:
            self.reply("421 Enough")
            raise EOFError
        super().dispatch(verb, argument)


@quirk
class OneLoginAtATime(Script):
    lock, has_lock = threading.Lock(), False

    def do_PASS(self, argument):
        self.has_lock = self.lock.acquire(blocking=False)
        return super().do_PASS(argument) if self.has_lock else self.reply("530 Login incorrect")

    def handle(self):
        super().handle()
        if self.has_lock:
            self.lock.release()


@quirk
class PwdIsNotAPath(WithStat):
    def do_PWD(self, _):
        self.reply('257 "DISK$USER:[PUB]"')


@quirk
class PwdShowsTheRealRoot(WithStat):
    def do_PWD(self, _):
        self.reply(b'257 "/srv/ftp%s"' % self.cwd)


@quirk
class RepeatsAName(Script):
    def lines(self):
        return super().lines() * 2


@pytest.mark.parametrize("script", QUIRKS, ids=lambda script: script.__name__)
def test_the_tree_is_exact(script, ftpcrawl):
    with scripted(script) as server:
        listed = ftpcrawl.list(server.url)
    assert (listed.entries, listed.stderr) == (server.expected, "")
    assert not [line for line in server.commands if line.endswith(b" ")]  # Synology minds
