"""What can go wrong with a source, by what can be done about it. Each message is a clause."""

from ftpcrawl.model.sites.state import Contact, Event


class SourceError(Exception):
    """A source could not do what it was asked."""


class ContactError(SourceError):
    """Its `event` says what it shows of the site, if it is what ends the contact."""

    def __init__(self, message: str, event: Event = Event.UNREACHABLE) -> None:
        super().__init__(message)
        self.event = event

    @property
    def contact(self) -> Contact:
        return Contact(self.event, str(self))


class TryAgainError(ContactError):
    """This attempt has failed, and another may do better."""


class BusyError(TryAgainError):
    """The server has answered that it will not begin a transfer now. Among fewer, it may."""

    def __init__(self, message: str, *, names_a_limit: bool = True) -> None:
        super().__init__(message)
        self.names_a_limit = names_a_limit  # or else the cause may be the file, or the offset


class SiteLostError(ContactError):
    """The site cannot be used now, and trying again would not help."""


class StoppedError(SiteLostError):
    """We gave the site up ourselves, which shows nothing of it."""


class UnprovedError(StoppedError):
    """We gave the site up, since nothing shows that the server at its address is the site."""


class LimitError(SourceError):
    """The server sent more than any real one does."""


class FileError(SourceError):
    """One file cannot be had as it was asked for. The site may be well."""


class RefusedError(FileError):
    """The server does not give that file."""


class ChangedError(FileError):
    """The file is not the version that was asked for."""


class CannotResumeError(FileError):
    """The server sends a file only from its beginning."""
