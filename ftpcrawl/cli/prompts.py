"""Ask for what must not be on a command line."""

import getpass
import sys

from ftpcrawl.errors import UsageError


def read_password(*, is_new: bool = False) -> str:
    """From the terminal, or else the first line of standard input."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    password = getpass.getpass()
    if is_new and getpass.getpass("Again: ") != password:
        raise UsageError("The two passwords differ.")
    return password
