"""Run Twisted's or aioftp's server, read-only, as an unprivileged process."""

import asyncio
import concurrent.futures.thread  # noqa: F401  (loaded now: it may be unreadable after setuid)
import encodings.idna  # noqa: F401
import os
import sys


def twisted(root, host, port, uid):
    from twisted.cred.checkers import AllowAnonymousAccess
    from twisted.cred.portal import Portal
    from twisted.internet import reactor
    from twisted.protocols.ftp import FTPFactory, FTPRealm

    factory = FTPFactory(Portal(FTPRealm(root), [AllowAnonymousAccess()]))
    reactor.listenTCP(port, factory, interface=host)
    reactor.callWhenRunning(os.setuid, uid)
    reactor.run()


def aioftp(root, host, port, uid):
    from aioftp import Server, User

    async def serve():
        server = Server([User(base_path=root)])
        await server.start(host, port)
        os.setuid(uid)
        await server.serve_forever()

    asyncio.run(serve())


if __name__ == "__main__":
    kind, root, host, port, uid = sys.argv[1:]
    {"twisted": twisted, "aioftp": aioftp}[kind](root, host, int(port), int(uid))
