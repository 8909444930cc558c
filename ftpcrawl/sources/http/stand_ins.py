"""Notice a login page or a notice that is sent, as a success, in place of a file."""

import posixpath
import re

from ftpcrawl.model.source_errors import RefusedError
from ftpcrawl.sources.http.client.messages import Response
from ftpcrawl.sources.http.pages.page import HTML_TYPES

TELLING_BYTES = 65_536  # of its beginning
_PAGE_NAME = re.compile(rb"(?i)\.(?:[sxp]?html?|php\d?|[aj]spx?|cgi|cfm)(?:\.[\w-]{1,5})?$")
_HTML = re.compile(rb"(?i)<(?:!doctype html|html|head|body|form|title|h1|script|meta)[\s>]")
_PASSWORD_FIELD = re.compile(rb"(?i)<input[^<>]{0,500}type\s*=\s*[\"']?password")


def may_stand_in(path: bytes, response: Response) -> bool:
    """True unless its head shows that it is the file, so that its body need not be looked at."""
    if response.media_type not in HTML_TYPES:
        return False
    return not (_PAGE_NAME.search(path) and _is_plain_file(path, response))


def check_start(path: bytes, response: Response, start: bytes) -> None:
    """Raise RefusedError if the start of a body that `may_stand_in` shows that it does."""
    if _PASSWORD_FIELD.search(start):
        raise RefusedError("the server sends a login page in its place")
    if _PAGE_NAME.search(path):
        is_foreign = _is_renamed(path, response) and not response.is_static
    else:  # a page may be stored with no extension, and a server may call any text HTML
        has_extension = bool(posixpath.splitext(path)[1])
        is_page = bool(_HTML.search(start[:1024]))
        is_foreign = is_page and (has_extension or not _is_plain_file(path, response))
    if is_foreign:
        raise RefusedError("the server sends a web page in its place")


def _is_plain_file(path: bytes, response: Response) -> bool:
    return response.is_static and not _is_renamed(path, response)


def _is_renamed(path: bytes, response: Response) -> bool:
    return response.is_redirected and response.url.names[-1:] != [posixpath.basename(path)]
