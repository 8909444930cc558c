"""Whether the server at an address is still the same site. The cases are model-labelled."""

import posixpath

import pytest

from ftpcrawl.model.sites.identity import Comparison, Sampled, greeting_mark
from ftpcrawl.model.sites.state import Event

SAME, OTHER, UNDECIDED = Event.RECOGNIZED, Event.OTHER_SERVER, Event.LOGGED_IN
CRAWLED = 1_800_000_000
OLD, JUST_NOW, NEXT_DAY = CRAWLED - 10**7, CRAWLED + 5, CRAWLED + 86_400


def sample(text, mtime):
    """Each word is a file, with `=size` if that matters. Its folders are implied."""
    entries = {}
    for word in text.split():
        path, _, size = f"/{word}".partition("=")
        entries[path.encode()] = Sampled(False, int(size or 0), mtime)
        while (path := posixpath.dirname(path)) != "/":
            entries[path.encode()] = Sampled(True, None, mtime)
    return entries


@pytest.mark.parametrize(
    ("stored", "listed", "written", "same_greeting", "verdict"),
    [
        ("talks/a.pdf b.doc", "pay/c.xls d.txt", JUST_NOW, True, OTHER),
        ("a.txt", "secret.txt", JUST_NOW, True, OTHER),
        ("pub/talks/a.pdf README=9", "pub/pay/c.xls README=9", OLD, True, OTHER),
        ("pub/a.pdf incoming/b.pdf", "pub/pay.xls incoming/c.xls", OLD, True, OTHER),
        ("pub/a.pdf", "pub/pay.xls", NEXT_DAY, False, OTHER),
        ("pub/README", "pub/README pay/c.xls", OLD, False, OTHER),
        ("log-1.txt", "log-2.txt", OLD, False, OTHER),
        ("talks/a.pdf", "pub/README", OLD, False, OTHER),
        ("talks/a.pdf", "talks/pay.xls", OLD, False, OTHER),
        ("$RECYCLE.BIN/S-1/x=9 Exams/a", "$RECYCLE.BIN/S-1/x=9 Pay/b", OLD, True, OTHER),
        ("软件/a 电影/b", "软件/c 电影/d 工资/e", OLD, True, OTHER),
        ("3fa85f64-5717.tmp", "c9bf9e57-1685.tmp", OLD, True, OTHER),
        ("incoming/essay.doc", "incoming/scan.pdf", JUST_NOW, True, OTHER),
        ("essay.doc", "scan.pdf", NEXT_DAY, True, OTHER),
        ("incoming/ann/essay.doc", "incoming/bob/scan.pdf", NEXT_DAY, True, OTHER),
        ("pub/thesis.pdf=5", "pub/salaries.xls=6 pub/passport.jpg=7", JUST_NOW, True, OTHER),
        ("README=9", "README=12", JUST_NOW, True, OTHER),
        ("IMG_0001.jpg=1 IMG_0002.jpg=2 IMG_0003.jpg=3", "IMG_7741.jpg=4", JUST_NOW, True, OTHER),
        ("DCIM/100CANON/IMG_0001.jpg=1", "DCIM/100CANON/IMG_0001.jpg=2", JUST_NOW, True, OTHER),
        ("pub/notes.txt=5", "pub/notes.txt=8", JUST_NOW, False, OTHER),
        ("notes.txt=5 a.pdf b.pdf c.pdf", "notes.txt=8 x.xls y.xls z.xls", JUST_NOW, True, OTHER),
        ("1.txt 2.txt", "3.txt 4.txt", JUST_NOW, True, OTHER),
        ("kept.iso=7 a b c d e", "kept.iso=7 f g h", OLD, False, OTHER),
        ("", "talks/a.pdf", OLD, False, OTHER),
        # Its few files have been rewritten.
        ("status.json=5 weather.csv=9", "status.json=6 weather.csv=11", NEXT_DAY, True, SAME),
        ("pub/timetable.pdf=5", "pub/timetable.pdf=8", NEXT_DAY, True, SAME),
        # The contents have rolled over.
        ("20260101/a.nc 20260102/a.nc", "20260108/b.nc 20260109/b.nc", OLD, True, SAME),
        ("data/gfs.t00z.f001 data/gfs.t00z.f002", "data/gfs.t06z.f003", OLD, True, SAME),
        ("jan.csv feb.csv", "march.csv", OLD, True, SAME),
        ("forecast/monday.pdf", "forecast/storm.pdf", OLD, True, SAME),
        ("disk/one/a disk/two/b disk/six/c small/d", "small/.keep", OLD, True, SAME),
        # It has been tidied, upgraded, emptied or filled.
        ("old/a.iso=7 old/b.iso=8", "new/a.iso=7 new/b.iso=8", OLD, False, SAME),
        ("kept.iso=7 a b c d e", "kept.iso=7 f g", OLD, True, SAME),
        ("talks/a.pdf", "lost+found/.x", OLD, True, UNDECIDED),
        ("a/b/x c/y", "a/b/x c/z", OLD, False, SAME),
        ("pub/README", "pub/README talks/a.pdf", OLD, True, SAME),
        ("", "talks/a.pdf", OLD, True, SAME),
    ],
)
def test_another_server(stored, listed, written, same_greeting, verdict):
    comparison = Comparison(same_greeting, sample(stored, OLD), sample(listed, written))
    assert comparison.verdict() == verdict


def test_a_greeting_is_the_same_after_an_upgrade():
    one = greeting_mark(b"220-Files (vsFTPd 3.0.3)\r\n220 You are user 1, on Monday\r\n")
    assert one == greeting_mark(b"220 Files (vsFTPd 3.0.15)\r\n") != greeting_mark(b"220 NAS\r\n")
