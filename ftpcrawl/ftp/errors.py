"""What can go wrong on a connection, by what can be done about it."""


class FtpError(Exception):
    """The connection can no longer be trusted. A new one may do better."""


class StalledError(FtpError):
    """The server went silent."""


class OutOfStepError(FtpError):
    """A reply does not belong to the command that it should answer."""


class DataConnectionError(FtpError):
    """The data connection could not be made. The other passive mode may work."""


class HungUpError(FtpError):
    """The server ended the session."""


class SiteError(Exception):
    """The site cannot be crawled now, and trying again would not help."""
