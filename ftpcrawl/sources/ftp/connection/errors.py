"""What can go wrong on a connection, by what can be done about it."""

from ftpcrawl.model.sites.state import Contact, Event


class ContactError(Exception):
    """Its `event` says what it shows of the site, if it is what ends the contact."""

    def __init__(self, message: str, event: Event = Event.UNREACHABLE) -> None:
        super().__init__(message)
        self.event = event

    @property
    def contact(self) -> Contact:
        return Contact(self.event, str(self))


class FtpError(ContactError):
    """The connection can no longer be trusted. A new one may do better."""


class StalledError(FtpError):
    """The server went silent."""


class OutOfStepError(FtpError):
    """A reply does not belong to the command that it should answer."""


class DataConnectionError(FtpError):
    """The data connection could not be made. The other passive mode may work."""


class HungUpError(FtpError):
    """The server ended the session."""


class SiteError(ContactError):
    """The site cannot be crawled now, and trying again would not help."""


class StoppedError(SiteError):
    """We gave the site up ourselves, which shows nothing of it."""


class FileError(Exception):
    """One file cannot be had as it was asked for. The site may be well."""


class RefusedError(FileError):
    """The server does not give that file."""


class ChangedError(FileError):
    """The file is not the version that was asked for."""


class CannotResumeError(FileError):
    """The server sends a file only from its beginning."""
