"""A small, correct FTP server that tests subclass to misbehave in one way each."""

import contextlib
import os
import posixpath
import socket
import socketserver
import threading

from tests.support.servers import free_port

TREE = {
    "a.txt": 1,
    "pub/b.txt": 22,
    "pub/.hidden": 3,
    "pub/doc/c.pdf": 333,
    "pub/empty": None,
    **{f"src/p{n}/doc/f{n}.c": n for n in range(12)},
}
WIDE = {f"a{n % 5}/b{n % 40}/c{n}/file": n for n in range(1500)}
MEDIUM = dict(list(WIDE.items())[:450])  # enough to stop a crawl part-way, and cheaper to store


class Script(socketserver.BaseRequestHandler):
    """Has LIST only, and no dot entries. Each `do_VERB` takes the command's argument."""

    features = ()

    def setup(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.cwd, self.listener, self.unread = b"/", None, b""

    def handle(self):
        with contextlib.suppress(OSError, EOFError):
            self.greet()
            while True:
                line = self.read_command()
                self.server.commands.append(line)
                self.dispatch(*line.partition(b" ")[::2])

    def finish(self):
        if self.listener:
            self.listener.close()

    def read_command(self):
        while b"\r\n" not in self.unread:
            if not (data := self.request.recv(65536)):
                raise EOFError
            self.unread += data
        line, _, self.unread = self.unread.partition(b"\r\n")
        return line

    def dispatch(self, verb, argument):
        getattr(self, f"do_{verb.decode('latin-1')}", self.unknown)(argument)

    def reply(self, *lines):
        self.request.sendall(b"".join(os.fsencode(line) + b"\r\n" for line in lines))

    def stall(self):
        """Say nothing until the client gives up."""
        while self.request.recv(65536):
            pass
        raise EOFError

    def children(self, path):
        """Maps each name in a directory to its size, or to None. None if there is no such one."""
        return self.server.directories.get(path)

    def line(self, name, size):
        mode = b"drwxr-xr-x" if size is None else b"-rw-r--r--"
        return b"%s 1 ftp ftp %8d Mar 05  2020 %s" % (mode, size or 0, name)

    def mlsd_line(self, name, size):
        facts = b"type=dir;" if size is None else b"type=file;size=%d;" % size
        return facts + b"modify=20200305101112; " + name

    def lines(self):
        return [self.line(*child) for child in self.children(self.cwd).items()]

    def send_data(self, lines):
        with self.listener.accept()[0] as data:
            data.sendall(b"".join(line + b"\r\n" for line in lines))

    def transfer(self, lines):
        self.reply("150 Here it comes")
        self.send_data(lines)
        self.reply("226 Done")

    def listen(self):
        self.finish()
        self.listener = socket.create_server((self.server.server_address[0], 0))
        self.listener.settimeout(10)
        return self.listener.getsockname()[1]

    def greet(self):
        self.reply(self.server.greeting)

    def unknown(self, _):
        self.reply("502 Not implemented")

    def do_USER(self, _):
        self.reply("331 Password, please")

    def do_PASS(self, _):
        self.reply("230 Welcome")

    def do_FEAT(self, _):
        self.reply("211-Features", *(f" {feature}" for feature in self.features), "211 End")

    def do_PWD(self, _):
        self.reply(b'257 "%s"' % self.cwd.replace(b'"', b'""'))

    def do_CWD(self, argument):
        path = posixpath.normpath(posixpath.join(self.cwd, argument))
        if self.children(path) is None:
            self.reply("550 No such directory")
        else:
            self.cwd = path
            self.reply("250 OK")

    def do_EPSV(self, _):
        self.reply(f"229 Extended passive (|||{self.listen()}|)")

    def do_PASV(self, _, address="127,0,0,1"):
        port = self.listen()
        self.reply(f"227 Passive ({address},{port >> 8},{port & 255})")

    def do_LIST(self, _):
        self.transfer(self.lines())

    def do_QUIT(self, _):
        raise EOFError


class WithStat(Script):
    """Also lists by STAT, and shows the dot entries."""

    def lines(self):
        return [self.line(b".", None), self.line(b"..", None), *super().lines()]

    def do_STAT(self, _):
        self.reply("213-Listing", *self.lines(), "213 End")


class Uneven(WithStat):
    """May have a `password`, `links` to paths, and directories that are `denied` or `hidden`."""

    def do_PASS(self, password):
        self.reply("230 Welcome" if self.server.password in (None, password) else "530 Wrong")

    def do_CWD(self, argument):
        path = posixpath.normpath(posixpath.join(self.cwd, argument))
        for link, target in self.server.links.items():
            if (path + b"/").startswith(link + b"/"):
                path = target + path.removeprefix(link)
        return self.reply("550 No") if path in self.server.denied else super().do_CWD(path)

    def lines(self):
        def names(paths):
            return [posixpath.basename(p) for p in paths if posixpath.dirname(p) == self.cwd]

        hidden = [self.line(name, None) for name in names(self.server.hidden)]
        return [line for line in super().lines() if line not in hidden] + [
            b"l%s -> %s"
            % (self.line(name, 0)[1:], self.server.links[posixpath.join(self.cwd, name)])
            for name in names(self.server.links)
        ]


class Gated(WithStat):
    """Stops before the listing that `gate` counts down to, until the test lets it go on."""

    def do_STAT(self, argument):
        self.server.listed.append(self.cwd)
        if len(self.server.listed) >= self.server.gate:
            self.server.reached.set()
            self.server.opened.wait(60)
        super().do_STAT(argument)


def close_gate(server, listings):
    server.listed, server.gate = [], listings
    server.reached, server.opened = threading.Event(), threading.Event()


class WithMlsd(Script):
    features = ("MLST type*;size*;modify*;",)

    def do_MLSD(self, _):
        self.transfer([self.mlsd_line(*child) for child in self.children(self.cwd).items()])


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 64

    def show(self, tree):
        """Serve this tree from now on."""
        self.directories, self.expected = {b"/": {}}, {}
        for name, size in tree.items():
            path = b"/" + os.fsencode(name)
            while path != b"/":
                self.expected[path] = ("dir", None) if size is None else ("file", size)
                if size is None:
                    self.directories.setdefault(path, {})
                path, name = posixpath.split(path)
                self.directories.setdefault(path, {})[name], size = size, None


@contextlib.contextmanager
def scripted(script, tree=TREE, port=0, host="127.0.0.1"):
    """Yields a server with `url`, `site`, `expected` entries, and the `commands` that it got."""
    with _Server((host, port or free_port(host)), script) as server:
        server.site = f"{host}:{server.server_address[1]}"
        server.port = server.server_address[1]
        server.url = f"ftp://{server.site}"
        server.commands, server.stopping, server.greeting = [], threading.Event(), "220 Hello"
        server.password, server.links, server.denied, server.hidden = None, {}, (), ()
        server.show(tree)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
            thread.join()
