"""Errors that reach the user as one sentence and an exit status."""


class FtpcrawlError(Exception):
    """The job could not be done."""

    exit_status = 1


class UsageError(FtpcrawlError):
    """The command, a setting or an input file is wrong, and nothing was started."""

    exit_status = 2
