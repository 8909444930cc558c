"""Files with contents and times, on a disk or on a scripted server."""

import contextlib
import itertools
import os
import time
from pathlib import Path

from tests.support.scripted import WithStat, scripted

NOON = 1_600_000_000 // 60 * 60  # long ago, so that listings give only the day
_seconds = itertools.count()


def write_files(root, files):
    """Each gets a time that no other has had. `files` maps a path to bytes, or to "-> target"."""
    for name, content in files.items():
        (path := Path(root, os.fsdecode(name))).parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if isinstance(content, str):
            path.symlink_to(content.removeprefix("-> "))
        else:
            path.write_bytes(content)
            os.utime(path, (NOON + next(_seconds) % 30_000,) * 2)
    return root


def read_files(root):
    """Maps each file's relative path to its bytes, hidden ones included."""
    paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


class WithFiles(WithStat):
    """Serves `server.files`, which maps a path to its bytes and its time."""

    rest, is_binary = 0, False

    def file(self, path):
        if path not in self.server.files:
            self.reply("550 No such file")
        return self.server.files.get(path)

    def do_TYPE(self, _):
        self.is_binary = True
        self.reply("200 OK")

    def do_SIZE(self, path):
        if found := self.file(path):
            self.reply(f"213 {len(found[0])}")

    def do_MDTM(self, path):
        if found := self.file(path):
            self.reply(time.strftime("213 %Y%m%d%H%M%S", time.gmtime(found[1])))

    def do_REST(self, offset):
        self.rest = int(offset)
        self.reply("350 OK" if self.is_binary else "501 Not in ASCII mode")

    def do_RETR(self, path):
        start, self.rest = self.rest, 0
        if found := self.file(path):
            self.reply("150 Here it comes")
            with self.listener.accept()[0] as data:
                self.send_file(data, found[0], start)
            self.reply("226 Done")

    def send_file(self, data, content, start):
        data.sendall(content[start:])


@contextlib.contextmanager
def serving(script, files):
    with scripted(script, {name: len(content) for name, content in files.items()}) as server:
        server.files = {b"/" + os.fsencode(name): (each, NOON) for name, each in files.items()}
        yield server


def sent(server, verb):
    return [line.partition(b" ")[2] for line in server.commands if line.startswith(verb)]
