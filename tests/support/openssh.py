"""OpenSSH's server as a child process. It runs as an ordinary user, and so needs no /run/sshd."""

import contextlib
import functools
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import asyncssh
import psutil

from ftpcrawl.catalog.db.embedded.packages import cached, unpack_debian
from tests.support.servers import _GID, _IS_ROOT, _UID, PASSWORD, USER, FtpServer

KEY = asyncssh.generate_private_key("ssh-ed25519")  # that USER may log in with
HOST_KEYS = [asyncssh.generate_private_key(kind) for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256")]
PIN = HOST_KEYS[0].get_fingerprint()


@functools.cache
def openssh():
    packages = ["openssh-server", "openssh-client"]
    return cached("openssh", lambda root: unpack_debian(packages, root))


@dataclass
class SshServer(FtpServer):
    """`root` is the home of USER, who sees the whole machine. `options` are lines for sshd."""

    kind: str = "sshd"
    root: Path = Path()
    host_keys: tuple = tuple(HOST_KEYS)
    subsystem: str = "internal-sftp"

    @property
    def url(self):
        return f"sftp://{USER}@{self.site}"

    @property
    def url_with_password(self):
        return f"sftp://{USER}:{quote(PASSWORD)}@{self.site}"

    @property
    def log(self):
        return (self._folder / "output").read_text()

    def known_hosts_line(self, key=HOST_KEYS[0]):
        return f"[{self.host}]:{self.port} {key.export_public_key().decode()}"

    def trusted_in(self, home):
        """Give a user's home this server's key, and a default key that the server takes."""
        (folder := Path(home, ".ssh")).mkdir(exist_ok=True)
        write_key(folder / "id_ed25519", KEY)
        with (folder / "known_hosts").open("a") as file:
            file.write(self.known_hosts_line())
        return self

    def drop_connections(self):
        for child in psutil.Process(self._process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()

    def _wrapper(self):
        # Root becomes another user in a namespace, and so cannot read what the tests forbid.
        return ["unshare", f"--map-user={_UID}", f"--map-group={_GID}"] if _IS_ROOT else []

    def _environment(self):
        environment = super()._environment() | {"LD_PRELOAD": "libnss_wrapper.so"}
        libraries = [*openssh().glob("usr/lib/*-linux-*"), *openssh().glob("lib/*-linux-*")]
        environment["LD_LIBRARY_PATH"] += "".join(f":{each}" for each in libraries)
        return environment

    def _sshd(self):
        keys = [write_key(self._folder / f"key{n}", key) for n, key in enumerate(self.host_keys)]
        config = self._write(
            "sshd_config",
            *self.options,
            f"ListenAddress {self.site}",
            *(f"HostKey {key}" for key in keys),
            f"AuthorizedKeysFile {self._write('authorized', KEY.export_public_key().decode())}",
            "StrictModes no",
            "PidFile none",
            "LogLevel VERBOSE",
            f"Subsystem sftp {self.subsystem}",
        )
        return [openssh() / "usr/sbin/sshd", "-D", "-e", "-f", config]


def write_key(path, key, passphrase=None):
    path.write_bytes(
        key.export_private_key(passphrase=passphrase, rounds=1, ignore_few_rounds=True)
    )
    path.chmod(0o600)
    return path
