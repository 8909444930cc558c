"""Choose the login and the cookies for each request, by its own origin."""

import base64
from email.message import Message
from typing import TYPE_CHECKING, Any, cast

from ftpcrawl.config.logins import Logins, read_netrc
from ftpcrawl.errors import UsageError
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.source_errors import RefusedError
from ftpcrawl.model.urls import HTTPS, Address, TypedPassword, to_bytes
from ftpcrawl.sources.http.client.messages import Response
from ftpcrawl.sources.http.locations import Origin, Url

if TYPE_CHECKING:
    from http.cookiejar import CookieJar

_MOST_COOKIES, _LONGEST_COOKIE = 100, 8_192


class LoginError(RefusedError):
    """The server wants a login that we lack. Its `event` is what that shows of a whole site."""

    def __init__(self, message: str, event: Event) -> None:
        super().__init__(message)
        self.event = event


class Credentials:
    def __init__(self, address: Address, own: Origin, *, may_borrow: bool = True) -> None:
        self._address, self._own = address, own
        self._netrc: Logins | None = None if may_borrow else {}
        self.has_borrowed = False
        self._challengers: set[Origin] = set()
        self._jar: CookieJar | None = None

    def headers(self, url: Url) -> str:
        """Return the lines to add to a request's head."""
        lines = ""
        if login := self._login_for(url):
            token = base64.b64encode(to_bytes(":".join(login))).decode()
            lines += f"Authorization: Basic {token}\r\n"
        if self._jar:
            self._jar.add_cookie_header(request := _request(url))
            if cookies := request.get_header("Cookie"):
                lines += f"Cookie: {cookies}\r\n"
        return lines

    def keep_cookies(self, response: Response) -> None:
        from http.cookiejar import CookieJar

        if self._jar is None:
            self._jar = CookieJar()
        headers = _Headers()
        for cookie in response.cookies[:_MOST_COOKIES]:
            if len(cookie) <= _LONGEST_COOKIE:
                headers["Set-Cookie"] = cookie.decode("latin-1")
        self._jar.extract_cookies(cast(Any, headers), _request(response.url))
        for extra in list(self._jar)[_MOST_COOKIES:]:
            self._jar.clear(extra.domain, extra.path, extra.name)

    def meet_challenge(self, url: Url, headers_sent: str) -> None:
        """Take note of a 401. Raise LoginError unless there is now a login to try."""
        origin, address = url.origin, self._address
        who = "it" if origin == self._own else str(origin)
        if "Authorization:" in headers_sent:
            raise LoginError(f"{who} refused the password (401)", Event.PASSWORD_REFUSED)
        self._challengers.add(origin)
        if self._login_for(url):
            return
        if origin.scheme != HTTPS:
            cause = (
                "and a stored one is never sent over http://; use https://, or put it in the URL"
            )
        elif origin == self._own:
            cause = "so name a user and a password in the URL or in .netrc"
        else:
            cause = f"so add one for {origin.host} to .netrc"
        event = Event.PASSWORD_MISSING if address.user else Event.ANONYMOUS_REFUSED
        raise LoginError(f"{who} wants a password (401), {cause}", event)

    def _login_for(self, url: Url) -> tuple[str, str] | None:
        origin, user, password = url.origin, self._address.user, self._address.password
        if url.login:
            return url.login
        if origin == self._own:
            may_send = origin.scheme == HTTPS or isinstance(password, TypedPassword)
            return (user, password) if user and password is not None and may_send else None
        # An entry for the site's own host was made for the site, so its other ports must ask.
        if origin.scheme != HTTPS or (
            origin.host == self._own.host and origin not in self._challengers
        ):
            return None
        user, _, password = self._logins().get(origin.host, ("", "", ""))
        self.has_borrowed |= bool(user)
        return (user, password) if user else None

    def _logins(self) -> Logins:
        try:
            if self._netrc is None:
                self._netrc = read_netrc()
        except UsageError as error:
            raise RefusedError(str(error).rstrip(".")) from None
        return self._netrc


class _Headers(Message):
    """As much of a response as a CookieJar reads."""

    def info(self) -> Message:
        return self


def _request(url: Url) -> Any:
    from urllib.request import Request

    return Request(url.text)
