"""Connect and log in, keeping the password from anyone but the site."""

import logging
import re
import secrets
import socket
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred
from twisted.internet.error import ConnectError, DNSLookupError
from twisted.internet.protocol import Factory

from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import NO_PROXY
from ftpcrawl.model.sites.identity import greeting_mark
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.sites.traits import Handshake
from ftpcrawl.model.source_errors import ContactError, LimitError, SiteLostError
from ftpcrawl.model.urls import (
    IMPLICIT_TLS,
    PLAIN,
    account_name,
    has_own_password,
    is_sendable,
    to_bytes,
)
from ftpcrawl.sources.ftp.connection.abilities import Abilities
from ftpcrawl.sources.ftp.connection.data_channel import DataChannel
from ftpcrawl.sources.ftp.connection.errors import FtpError, HungUpError
from ftpcrawl.sources.ftp.connection.replies import Reply
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.connection.tls import Tls

if TYPE_CHECKING:
    from ftpcrawl.sources.ftp.connection.control import Control
    from ftpcrawl.sources.ftp.connection.proxy import Proxy

logger = logging.getLogger(__name__)

ANONYMOUS_PASSWORD = "ftpcrawl@"
_CONNECT_SECONDS = 10
_ALLOWING = "add --allow-plaintext (under Scrapy, -a allow_plaintext=yes) to allow"
BUSY = re.compile(
    rb"(?is)\A(?!.*(?:incorrect|invalid|wrong))"
    rb".*(?:too many|maximum|max\b|limit|try again|later|busy|already)"
)
# Twisted's endpoint for host names refuses these under IDNA, though resolvers know them.
_NOT_IDNA = re.compile(r"_|(?:^|\.)(?:-|(?!xn)..--)|-(?:\.|$)")
WANTS_TLS = re.compile(r"\(5.*(?:tls|ssl|encrypt|secure|\bauth\b)|^421.*(?:tls|cleartext)", re.I)


class Connector:
    """Opens the sessions of one site."""

    def __init__(self, login: Login, abilities: Abilities) -> None:
        self._address, self._options = login.address, login.options
        self._offered_tls_before = login.offered_tls
        self._abilities = abilities
        self.has_logged_in = False
        self.greeting: str | None = None  # the part of it that does not vary
        self.handshake = Handshake()
        self._is_certified = self._was_password_accepted = False
        self._opening: set[Any] = set()
        self._fact_request = b""
        self._proxy: Proxy | None = None
        if self._options.proxy not in ("", NO_PROXY):
            from ftpcrawl.sources.ftp.connection import proxy

            self._proxy = proxy.Proxy(self._options.proxy, self._options.timeout / 3)

    async def open(self) -> Session:
        abilities = self._abilities
        used_tls = abilities.uses_tls
        control = await self._connect()
        self._opening.add(control)
        try:
            tls = await self._log_in(control)
        except (FtpError, SiteLostError, LimitError) as error:
            control.fail(FtpError("the login failed"))
            if control.was_spent_on_trial:
                return await self.open()
            # Anonymous sessions are faster in the clear, and have no secret: TLS only on demand.
            if not used_tls and not self._address.user and WANTS_TLS.search(str(error)):
                abilities.uses_tls = True
                return await self.open()
            kind = FtpError if isinstance(error, FtpError) else SiteLostError
            event = error.event if isinstance(error, ContactError) else Event.UNREACHABLE
            if isinstance(error, HungUpError) and BUSY.search(str(error).encode()):
                event = Event.BUSY
            raise kind(self._without_password(str(error)), event) from None
        finally:
            self._opening.discard(control)
        self.has_logged_in = True
        peer = self._address.host if self._proxy else control.transport.getPeer().host
        channel = DataChannel(control, peer, tls, self._proxy, abilities, self._options)
        return Session(control, channel, abilities)

    async def has_credential(self) -> bool:
        """An accepted password proves something only on a server that does not take any login."""
        if self._is_certified or not self._was_password_accepted:
            return self._is_certified
        # Another user's name, since a wrong password could lock our own account.
        nobody = f"ftpcrawl-{secrets.token_hex(4)}"
        address = replace(self._address, user=nobody, password=secrets.token_hex(8), account="")
        login = Login(address, self._options, self._offered_tls_before)
        try:
            session = await Connector(login, Abilities()).open()
        except ContactError as error:
            return error.event == Event.PASSWORD_REFUSED
        session.control.quit()
        return False

    def give_up(self) -> None:
        for opening in list(self._opening):
            if isinstance(opening, Deferred):
                opening.cancel()
            else:
                opening.quit()

    async def _connect(self) -> "Control":
        from twisted.internet import endpoints, reactor
        from twisted.internet.abstract import isIPAddress, isIPv6Address

        from ftpcrawl.sources.ftp.connection.control import Control

        address, options = self._address, self._options
        kind: Any = endpoints.HostnameEndpoint  # tries each of a name's addresses
        if (
            isIPAddress(address.host)
            or isIPv6Address(address.host)
            or _NOT_IDNA.search(address.host)
        ):
            kind = endpoints.TCP4ClientEndpoint  # despite its name, it takes either family
        endpoint = kind(reactor, address.host, address.port, min(_CONNECT_SECONDS, options.timeout))
        control = Control(options.timeout, options.max_directory_entries, self._abilities.habits)
        if self._proxy:
            connecting = self._proxy.connect(address.host, address.port, FtpError)
            connecting.addCallback(_adopt, control)
        else:
            connecting = endpoints.connectProtocol(endpoint, control)  # type: ignore[no-untyped-call]
        self._opening.add(connecting)
        try:
            await connecting
        except FtpError:
            raise
        except DNSLookupError:
            raise FtpError("its host name was not found") from None
        except ConnectError as error:
            raise FtpError(_connect_failure(error)) from None
        except Exception as error:  # cancelled, or no descriptor was left
            raise FtpError(f"the connection failed ({error})") from None
        finally:
            self._opening.discard(connecting)
        return control

    async def _log_in(self, control: "Control") -> Tls | None:
        address, abilities = self._address, self._abilities
        tls = await self._start_tls(control) if address.scheme == IMPLICIT_TLS else None
        (greeting,) = await control.replies(control.greeting_exchange)
        if greeting.code >= 400:
            raise self._refusal("it turned the connection away", greeting, Event.UNREACHABLE)
        self.greeting = greeting_mark(greeting.text)
        self.handshake = self.handshake._replace(greeting=greeting.text)
        self._abilities.recognize_greeting(self.greeting)
        if not tls and (address.user or address.scheme != PLAIN or abilities.uses_tls):
            (reply,) = await control.ask(b"AUTH TLS")
            if reply.code < 400:
                tls = await self._start_tls(control)
            else:
                self._check_plaintext_is_allowed(reply)
        await self._send_login(control)
        if tls:
            _, reply = await control.ask(b"PBSZ 0", b"PROT P")
            if reply.code >= 400 and address.scheme != PLAIN and not self._options.allow_plaintext:
                raise SiteLostError(f"it will not encrypt its data ({reply}); {_ALLOWING} that")
            tls = tls if reply.code < 400 else None
        if not self.has_logged_in:
            (reply,) = await control.ask(b"FEAT")
            lines = re.sub(rb"(?m)^2\d\d-", b"", reply.text.upper()).splitlines()[1:-1]
            abilities.features = {line.split()[0] for line in lines if line.strip()}
            # With a user it has been tried. Pure-FTPd claims it even with no certificate.
            abilities.offers_tls |= not address.user and b"AUTH" in abilities.features
            if re.search(rb"(?i)MLST(?:.*;)? ?(?:type|size|modify);", reply.text):  # without a star
                self._fact_request = b"OPTS MLST type;size;modify;unique;"  # RFC 3659, section 7.9
            if self._offered_tls_before and not abilities.offers_tls:
                logger.warning("%s no longer offers TLS.", address.name)
        if b"UTF8" in abilities.features:  # IIS otherwise turns foreign letters into `?`
            await control.ask(b"OPTS UTF8 ON")
        if self._fact_request:
            await control.ask(self._fact_request)
        control.parser.expect_listings = True
        return tls

    async def _send_login(self, control: "Control") -> None:
        address = self._address
        password = address.password
        if not (password or account_name(address.user, "")):
            password = ANONYMOUS_PASSWORD
        user = to_bytes(address.user or "anonymous")
        reply = await self._with_account(control, b"USER " + user)
        if reply.code == 331:
            if password is None:
                cause = "it needs a password; put one in the URL or in ~/.netrc"
                raise SiteLostError(cause, Event.PASSWORD_MISSING)
            reply = await self._with_account(control, b"PASS " + to_bytes(password))
            self._was_password_accepted = reply.code < 300 and has_own_password(address)
        if reply.code >= 300:
            event = Event.PASSWORD_REFUSED if address.user else Event.ANONYMOUS_REFUSED
            raise self._refusal("the login was refused", reply, event)

    async def _with_account(self, control: "Control", command: bytes) -> Reply:
        """Send a command of the login, and the account if it is then asked for (RFC 959, 5.4)."""
        (reply,) = await control.ask(command)
        if reply.code != 332:
            return reply
        account = to_bytes(self._options.account or self._address.account)
        if not account or not is_sendable(account):
            cause = f"it needs an account ({reply}); add --account, or put one in ~/.netrc"
            raise SiteLostError(cause, Event.PASSWORD_MISSING)
        return (await control.ask(b"ACCT " + account))[0]

    async def _start_tls(self, control: "Control") -> Tls:
        address, pin = self._address, self._options.pin
        verify, is_unguarded = bool(address.user) and not pin, not (address.user or pin)
        allows_old = is_unguarded or self._options.allow_old_tls
        tls = Tls(address.host, verify=verify, is_pinned=bool(pin), allows_old=allows_old)
        control.handshake = handshake = Deferred[None]()
        # Twisted takes a socket that it has adopted for a server's.
        control.transport.startTLS(tls, normal=not self._proxy)
        await handshake
        self._abilities.offers_tls = self._abilities.uses_tls = True
        if pin:
            distrust = None if tls.fingerprint == pin else "is not the pinned one"
        else:
            distrust = tls.distrust() if address.user else None
        if distrust:
            raise SiteLostError(
                f"its certificate {distrust}, so no login was sent; if it is the right one, add "
                f"--pin {tls.fingerprint} (under Scrapy, -a pin=...)"
            )
        self._is_certified = bool(pin or address.user)
        self.handshake = self.handshake._replace(
            encryption=tls.version, certificate=tls.certificate
        )
        return tls

    def _check_plaintext_is_allowed(self, reply: Reply) -> None:
        address, options = self._address, self._options
        if address.scheme != PLAIN or self._abilities.uses_tls:
            raise SiteLostError(f"it refused to start TLS ({reply})")
        if reply.code < 500:
            raise FtpError(f"it could not start TLS ({reply})")
        if (self._offered_tls_before or options.pin) and not options.allow_plaintext:
            raise SiteLostError(
                f"it no longer offers TLS ({reply}), so no login was sent; {_ALLOWING} a password "
                "in the clear"
            )

    def _refusal(self, what: str, reply: Reply, event: Event) -> ContactError:
        if BUSY.search(reply.text):
            event = Event.BUSY
        elif reply.code < 500:
            event = Event.UNREACHABLE
        # Repeating a wrong password could lock the account. A full server is worth another try.
        may_pass = reply.code < 500 or self.has_logged_in or event == Event.BUSY
        return (FtpError if may_pass else SiteLostError)(f"{what} ({reply})", event)

    def _without_password(self, message: str) -> str:
        for secret in filter(
            None, [self._address.password, self._address.account, self._options.account]
        ):
            message = message.replace(secret, "***")
        return message


def _adopt(connection: socket.socket, control: "Control") -> None:
    from twisted.internet import reactor

    with connection:
        factory = Factory.forProtocol(lambda: control)
        reactor.adoptStreamConnection(connection.fileno(), connection.family, factory)


def _connect_failure(error: ConnectError) -> str:
    from twisted.internet import error as errors

    if isinstance(error, errors.ConnectionRefusedError):
        return "the connection was refused"
    if isinstance(error, errors.TimeoutError | errors.TCPTimedOutError):
        return "the connection timed out"
    return f"the connection failed ({str(error).rstrip('.')})"
