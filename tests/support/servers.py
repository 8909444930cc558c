"""Real FTP servers as child processes. Nothing is installed and no system account is touched.

The Debian servers conflict with one another, so they are unpacked into the cache.
nss_wrapper gives them their accounts. For a user other than root, a user namespace and
uid_wrapper stand in for the privileges that they expect.
"""

import contextlib
import datetime
import functools
import ipaddress
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from ftpcrawl.catalog.db.embedded.packages import cached, unpack_debian

KINDS = ("vsftpd", "proftpd", "pure-ftpd", "pyftpdlib")
OTHER_KINDS = ("gridftp", "inetutils", "twisted", "aioftp")  # anonymous, and without TLS
_IN_PYTHON = ("pyftpdlib", "twisted", "aioftp")
USER, PASSWORD = "alice", "s3cr3t-Pw"
_PASSWORD_HASH = "$1$ftpcrawl$2pFv1VRsvGJMKG0EH6GCE."
_IS_ROOT = os.geteuid() == 0
# Root would read the directories that the tests forbid.
_UID, _GID = (65534, 65534) if _IS_ROOT else (os.getuid(), os.getgid())
_AS_FAKE_ROOT = ["unshare", "-r", "setpriv", "--bounding-set=-dac_override,-dac_read_search"]
_PACKAGES = [
    "vsftpd",
    "proftpd-core",
    "proftpd-mod-crypto",
    "pure-ftpd",
    "libnss-wrapper",
    "libuid-wrapper",
    "globus-gridftp-server-progs",
    "inetutils-ftpd",
    "ipsvd",
    "microsocks",
    "tinyproxy-bin",
]
_MOST_HELD_PORTS = 100
_held_ports = []


@functools.cache
def programs():
    return cached("test-servers-2", lambda root: unpack_debian(_PACKAGES, root))


def free_port(host="127.0.0.1"):
    """It refuses connections until a server is started on it, and after that has stopped.

    It stays bound, or a test in another process could be given it. Linux lets a server share a
    port that nothing listens on, if both set SO_REUSEADDR.
    """
    holder = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((host, 0))
    _held_ports.append(holder)
    if len(_held_ports) > _MOST_HELD_PORTS:
        _held_ports.pop(0).close()
    return holder.getsockname()[1]


def write_certificate(path, host="127.0.0.1"):
    """Write a self-signed certificate for an address, and its key, into one PEM file."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string(f"CN=ftpcrawl test,OU={host}")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(address, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    path.write_bytes(
        certificate.public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return path


@dataclass
class FtpServer:
    """Serves `root` to anonymous and, except on Pure-FTPd, to USER, while used as a context.

    The kinds `socks5` and `http` are proxies.
    """

    kind: str
    root: Path
    options: list = field(default_factory=list)  # configuration lines, or command-line arguments
    certificate: Path | None = None  # offer TLS with it
    zone: str = "UTC"
    host: str = "127.0.0.1"
    port: int = 0

    @property
    def site(self):
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self):
        return f"ftp://{self.site}"

    def __enter__(self):
        if self.kind in ("pure-ftpd", "gridftp", "inetutils") and not _IS_ROOT:
            raise unittest.SkipTest(f"{self.kind} runs only as root")
        if self.kind == "vsftpd" and not _IS_ROOT:
            self.root.chmod(0o555)  # it refuses a root that its user can write to
        self.port = self.port or free_port(self.host)
        self._scratch = tempfile.TemporaryDirectory(prefix="ftpd-")
        self._folder = Path(self._scratch.name)
        command = getattr(self, "_" + self.kind.replace("-", "_"))()
        environment = [f"{name}={value}" for name, value in self._environment().items()]
        log = self._folder / "output"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [*self._wrapper(), "env", "-i", *environment, *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + 20
        while not self._listening():
            if self._process.poll() is not None or time.monotonic() > deadline:
                message = f"{self.kind} did not start: {log.read_text()}"
                self.__exit__()
                raise RuntimeError(message)
            time.sleep(0.01)
        return self

    def __exit__(self, *_):
        # vsftpd puts each session in a process group of its own.
        signal_family(self._process, signal.SIGKILL)
        self._process.wait()
        self._scratch.cleanup()
        self.root.chmod(0o755)

    def _wrapper(self):
        return [] if _IS_ROOT or self.kind in _IN_PYTHON else _AS_FAKE_ROOT

    def _listening(self):
        # Read from /proc, because a trial connection would count against a login limit.
        table = Path("/proc/net/tcp6" if ":" in self.host else "/proc/net/tcp").read_text()
        return any(
            row[1].endswith(f":{self.port:04X}") and row[3] == "0A"
            for row in map(str.split, table.splitlines())
        )

    def _write(self, name, *lines):
        path = self._folder / name
        path.write_text("".join(f"{line}\n" for line in lines))
        return str(path)

    def _environment(self):
        environment = {"TZ": self.zone, "LANG": "C.UTF-8", "PATH": os.defpath}
        if self.kind in _IN_PYTHON:
            return environment
        libraries = [*programs().glob("usr/lib/*-linux-*"), *programs().glob("lib/*-linux-*")]
        preload = ["libnss_wrapper.so"]
        if not _IS_ROOT:
            preload.append("libuid_wrapper.so")
        return environment | {
            "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
            "LD_PRELOAD": " ".join(preload),
            "UID_WRAPPER": "1",
            "UID_WRAPPER_ROOT": "1",
            "NSS_WRAPPER_GROUP": self._write("group", "root:x:0:", f"ftp:x:{_GID}:"),
            "NSS_WRAPPER_PASSWD": self._write(
                "passwd",
                "root:x:0:0::/:/bin/sh",
                f"ftp:x:{_UID}:{_GID}::{self.root}:/bin/sh",
                f"{USER}:{_PASSWORD_HASH}:{_UID}:{_GID}::{self.root}:/bin/sh",
            ),
        }

    def _vsftpd(self):
        (self._folder / "empty").mkdir(0o555)
        tls = ["ssl_enable=YES", "allow_anon_ssl=YES", f"rsa_cert_file={self.certificate}"]
        listen = (
            ["listen=NO", "listen_ipv6=YES", f"listen_address6={self.host}"]
            if ":" in self.host
            else ["listen=YES", f"listen_address={self.host}"]
        )
        config = self._write(
            "vsftpd.conf",
            *listen,
            f"listen_port={self.port}",
            "anonymous_enable=YES",
            "nopriv_user=ftp",
            f"secure_chroot_dir={self._folder}/empty",
            "allow_writeable_chroot=YES",
            "seccomp_sandbox=NO",
            "isolate=NO",
            "isolate_network=NO",
            "max_per_ip=0",
            *(tls if self.certificate else []),
            *self.options,
        )
        return [programs() / "usr/sbin/vsftpd", config]

    def _proftpd(self):
        tls = [
            f"ModulePath {programs()}/usr/lib/proftpd",
            "LoadModule mod_tls.c",
            "TLSEngine on",
            f"TLSRSACertificateFile {self.certificate}",
        ]
        config = self._write(
            "proftpd.conf",
            "ServerType standalone",
            f"DefaultAddress {self.host}",
            f"Port {self.port}",
            "SocketBindTight on",
            "DefaultServer on",
            "User ftp",
            "Group ftp",
            f"PidFile {self._folder}/pid",
            f"ScoreboardFile {self._folder}/scoreboard",
            "ControlsEngine off",
            "DelayTable none",
            "WtmpLog off",
            "UseReverseDNS off",
            "UseFtpUsers off",
            "RequireValidShell off",
            "AuthOrder mod_auth_unix.c",
            "DefaultRoot ~",
            *(tls if self.certificate else []),
            *self.options,
            f"<Anonymous {self.root}>",
            "User ftp",
            "Group ftp",
            "UserAlias anonymous ftp",
            "</Anonymous>",
        )
        return [programs() / "usr/sbin/proftpd", "--nodaemon", "--config", config]

    def _pure_ftpd(self):
        tls = ["--tls=1", f"--certfile={self.certificate}"]
        return [
            programs() / "usr/sbin/pure-ftpd",
            f"--bind={self.host},{self.port}",
            f"--pidfile={self._folder}/pid",
            "--anonymousonly",
            "--dontresolve",
            "--syslogfacility=none",
            *(tls if self.certificate else []),
            *self.options,
        ]

    def _pyftpdlib(self):
        script = Path(__file__).with_name("pyftpd.py")
        tls = [f"--certificate={self.certificate}"] if self.certificate else []
        account = f"{USER}:{PASSWORD}"
        arguments = [self.root, self.host, str(self.port), account, str(_UID), *tls, *self.options]
        return [sys.executable, script, *arguments]

    def _twisted(self):
        script = Path(__file__).with_name("other_ftpd.py")
        return [sys.executable, script, self.kind, self.root, self.host, str(self.port), str(_UID)]

    _aioftp = _twisted

    def _gridftp(self):
        server = programs() / "usr/sbin/globus-gridftp-server"
        return [
            server,
            *("-exec", server, "-aa", "-anonymous-user", "ftp", "-chroot-path", self.root),
            *("-control-interface", self.host, "-hostname", self.host, "-p", str(self.port)),
        ]

    def _inetutils(self):
        server = programs() / "usr/sbin/ftpd"
        return [programs() / "usr/bin/tcpsvd", "-l0", self.host, str(self.port), server, "-A"]

    def _socks5(self):
        return [
            programs() / "usr/bin/microsocks",
            "-i",
            self.host,
            "-p",
            str(self.port),
            *self.options,
        ]

    def _http(self):
        config = self._write(
            "proxy.conf", f"Listen {self.host}", f"Port {self.port}", *self.options
        )
        return [programs() / "usr/bin/tinyproxy", "-d", "-c", config]


def signal_family(process, number):
    if process.poll() is None:
        head = psutil.Process(process.pid)
        for member in [head, *head.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(number)
