"""The servers in the files that nmap and FileZilla write, as the rows of a table of seeds."""

import base64
import logging
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from ftpcrawl.errors import UsageError
from ftpcrawl.model.names import printable
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.urls import EXPLICIT_TLS, HTTP, HTTPS, IMPLICIT_TLS, PLAIN, SFTP, bracketed

logger = logging.getLogger("ftpcrawl")
Rows = Iterator[tuple[str, dict[str, str]]]  # how a message names each, and its cells by column

# FileZilla's ServerProtocol, ServerType and LogonType, in its server.h.
_PROTOCOLS = {
    "0": PLAIN,
    "1": SFTP,
    "2": HTTP,
    "3": IMPLICIT_TLS,
    "4": EXPLICIT_TLS,
    "5": HTTPS,
    "6": PLAIN,
}
_UNIX, _ANONYMOUS, _KEY_FILE = "1", "0", "5"
_NMAP_FTP = ("ftp", "ccproxy-ftp")  # the second is its name for port 2121
_NMAP_FTPS = ("ftps", "ssl|ftp", "ssl|ftps")


def exported_rows(text: str) -> Rows | None:
    """Return None if neither program wrote the text. Raise UsageError for a form it cannot read."""
    if text.lstrip().startswith(("<?xml", "<FileZilla", "<nmaprun", "<!DOCTYPE")):
        try:
            root = ElementTree.fromstring(text.lstrip())
        except (ParseError, DefusedXmlException) as error:
            raise UsageError(f"its XML is cut short or cannot be read: {error}.") from None
        if root.tag not in ("nmaprun", "FileZilla3"):
            raise UsageError("it is XML, but not from nmap or FileZilla 3.")
        return _of_nmap_xml(root) if root.tag == "nmaprun" else _of_filezilla(root)
    if re.search(r"(?m)^Nmap scan report for ", text):
        raise UsageError("it is nmap's output for people; have nmap write it with -oX or -oG.")
    return _of_nmap_lines(text) if re.search(r"(?m)^Host: \S+ \(", text) else None


def _of_nmap_xml(root: Element) -> Rows:
    for host in root.iter("host"):
        addresses = [each for each in host.iter("address") if each.get("addrtype") != "mac"]
        for port in host.iterfind("ports/port[@protocol='tcp']/state[@state='open']/.."):
            service = next(port.iter("service"), Element("service"))
            name = service.get("name", "")
            if service.get("tunnel") == "ssl":
                name = f"ssl|{name}"
            yield from _if_ftp(addresses[0].get("addr", ""), port.get("portid", ""), name)


def _of_nmap_lines(text: str) -> Rows:
    for address, ports in re.findall(r"(?m)^Host: (\S+) .*?\sPorts: (.*)", text):
        for port, service in re.findall(r"(\d+)/open/tcp/[^/]*/([^/]*)/", ports):
            yield from _if_ftp(address, port, service.removesuffix("?"))


def _if_ftp(address: str, port: str, service: str) -> Rows:
    """It becomes a range of one address, so that all the rules for what a scan finds apply."""
    if service in _NMAP_FTP:
        yield address, {"host": f"{address}/{128 if ':' in address else 32}", "port": port}
    elif service in _NMAP_FTPS:
        url = printable(f"{IMPLICIT_TLS}://{bracketed(address)}:{port}")
        logger.warning("A scan cannot find %s, which was left out; crawl that URL.", url)


def _of_filezilla(root: Element) -> Rows:
    for server in root.iter("Server"):
        fields = {each.tag: each.text or "" for each in server}
        name = printable(fields.get("Name") or fields.get("Host", ""))
        if not (protocol := _PROTOCOLS.get(fields.get("Protocol", "0"))):
            logger.warning("FileZilla's site %s has an unknown protocol, and was left out.", name)
            continue
        row = {
            "host": bracketed(fields.get("Host", "")),
            "port": fields.get("Port", ""),
            "protocol": protocol,
            "description": fields.get("Name", ""),
            "path": _folder(fields.get("RemoteDir", ""), name),
        }
        if fields.get("Logontype") != _ANONYMOUS:
            row |= {"user": fields.get("User", ""), "password": _password(server, name)}
        elif protocol == SFTP:  # FileZilla sends this name, where we would send the operator's
            row["user"] = "anonymous"
        if fields.get("Logontype") == _KEY_FILE:
            logger.warning("FileZilla's site %s has a key file; give that with --ssh-key.", name)
        yield f"site {name}", row


def _password(server: Element, name: str) -> str:
    saved = next(server.iter("Pass"), Element("Pass"))
    if saved.get("encoding") == "crypt":
        raise UsageError(f"the password of {name} is under FileZilla's master password.")
    try:
        text = saved.text or ""
        return base64.b64decode(text).decode() if saved.get("encoding") == "base64" else text
    except ValueError:
        raise UsageError(f"the password of {name} cannot be decoded.") from None


def _folder(saved: str, name: str) -> str:
    """FileZilla saves a server's type, no prefix, and then each name after its length."""
    kind, _, rest = saved.partition(" 0")
    if saved and kind != _UNIX:
        raise UsageError(f"the remote directory of {name} is not a Unix path.")
    names = []
    while found := re.match(r" (\d{1,4}) ", rest):
        end = found.end() + int(found[1])
        names.append(rest[found.end() : end])
        rest = rest[end:]
    return quote_path(("/" + "/".join(names)).encode()) if saved else ""
