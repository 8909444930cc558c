"""Run pyftpdlib, read-only, as an unprivileged process."""

import argparse
import logging
import os
import traceback  # noqa: F401  (loaded now: the library may be unreadable after setuid)

from OpenSSL import SSL
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler, TLS_DTPHandler, TLS_FTPHandler
from pyftpdlib.servers import FTPServer


def main():
    parser = argparse.ArgumentParser()
    for name in ("root", "host", "port", "account", "uid", "--certificate"):
        parser.add_argument(name)
    parser.add_argument("--max-logins", type=int, default=0)
    parser.add_argument("--without", nargs="*", default=[], help="commands to refuse")
    parser.add_argument("--data-certificate", help="for data connections, if it is another")
    args = parser.parse_args()

    class Handler(TLS_FTPHandler if args.certificate else FTPHandler):
        authorizer = DummyAuthorizer()
        certfile = args.certificate
        auth_failed_timeout = 0

    class OtherData(TLS_DTPHandler):
        def secure_connection(self, _):
            super().secure_connection(other)

    if args.data_certificate:
        other, Handler.dtp_handler = SSL.Context(SSL.TLS_SERVER_METHOD), OtherData
        other.use_certificate_file(args.data_certificate)
        other.use_privatekey_file(args.data_certificate)
    Handler.proto_cmds = {k: v for k, v in Handler.proto_cmds.items() if k not in args.without}
    Handler.authorizer.add_anonymous(args.root)
    Handler.authorizer.add_user(*args.account.split(":"), args.root)
    logging.basicConfig(level=logging.WARNING)
    server = FTPServer((args.host, int(args.port)), Handler)
    server.max_cons_per_ip = args.max_logins
    os.chdir("/")  # each CWD returns to this folder, and the checkout may be closed to that user
    os.setuid(int(args.uid))
    server.serve_forever()


if __name__ == "__main__":
    main()
