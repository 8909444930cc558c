"""The ways in which an FTP connection fails. Outside this package, each means: try again."""

from ftpcrawl.model.source_errors import TryAgainError


class FtpError(TryAgainError):
    """The connection can no longer be trusted. A new one may do better."""


class StalledError(FtpError):
    """The server went silent."""


class OutOfStepError(FtpError):
    """A reply does not belong to the command that it should answer."""


class DataConnectionError(FtpError):
    """The data connection could not be made. The other passive mode may work."""


class HungUpError(FtpError):
    """The server ended the session."""


class DismissedError(HungUpError):
    """The server ended the session with a 421."""


class NoPortError(FtpError):
    """The server offers no data connection, as it does if all its ports are in use."""
