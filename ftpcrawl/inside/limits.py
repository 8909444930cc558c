"""What one archive may cost, since it is hostile input. docs/inside.md states these."""

from ftpcrawl.errors import FtpcrawlError

MOST_MEMBERS = 100_000
LONGEST_NAME = 1_024  # bytes
MOST_READ = 16 * 2**20  # bytes, to list one
MOST_READ_THROUGH = 256 * 2**20  # the same, for one whose headers lie between its members
MOST_REQUESTS = 2_000
MOST_SECONDS, MOST_PROCESSOR_SECONDS = 600, 20
MOST_MEMORY = 200 * 2**20
LARGEST_TEXT = 256 * 2**10
# An archive that claims both more bytes and more compression than these is a bomb.
_LARGE, _LIKELY_RATIO = 2**30, 200

ENCRYPTED = "it is encrypted"
MAY_BE_CUT = "nothing marks its end, so it may be cut short"
ONLY_UDF = "it is a UDF image"
SPLIT = "it is one part of a split archive"


class UnreadableError(FtpcrawlError):
    """This version of the file cannot be read. The message is the reason, as a clause."""


class TooSlowError(UnreadableError):
    """The network or the server is as likely at fault, so it may be read another time."""


def check_growth(size: int, unpacked: int) -> None:
    if unpacked > max(_LARGE, _LIKELY_RATIO * size):
        raise UnreadableError(f"it would unpack to over {_LIKELY_RATIO} times its size")
