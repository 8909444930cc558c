"""Errors that reach the user as one sentence and an exit status."""

from collections.abc import Sequence
from typing import Any


class FtpcrawlError(Exception):
    """The job could not be done."""

    exit_status = 1


class UsageError(FtpcrawlError):
    """The command, a setting or an input file is wrong, and nothing was started."""

    exit_status = 2


class IncompleteError(FtpcrawlError):
    """The job ran to its end, but some of it failed. `rows` is what it would have returned."""

    def __init__(self, message: str, rows: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.rows = rows
