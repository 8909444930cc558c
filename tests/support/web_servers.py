"""Real web servers that show a folder as directory indexes, as child processes."""

import functools
import os
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ftpcrawl.catalog.db.embedded.packages import cached, unpack_debian
from tests.support.servers import free_port, signal_family
from tests.support.website import wait_until

_PACKAGES = ["nginx", "libnginx-mod-http-fancyindex", "apache2-bin", "lighttpd", "caddy"]
_STYLES = {
    "nginx": "autoindex on;",
    "nginx-rounded": "autoindex on; autoindex_exact_size off; autoindex_localtime on;",
    "nginx-json": "autoindex on; autoindex_format json;",
    "nginx-fancy": "fancyindex on; fancyindex_localtime on;",
    "apache": "IndexOptions FancyIndexing HTMLTable",
    "apache-pre": "IndexOptions FancyIndexing",
    "apache-plain": "",
    "lighttpd": "",
    "caddy": "",
    "python": "",
}
WEB_KINDS = tuple(_STYLES)


@functools.cache
def programs():
    return cached("web-servers", lambda root: unpack_debian(_PACKAGES, root))


@dataclass
class WebServer:
    """Serves `root` while used as a context."""

    kind: str
    root: Path
    options: str = ""  # configuration, which for nginx is of its `server`
    certificate: Path | None = None  # nginx and Apache speak TLS with it
    zone: str = "UTC"
    host: str = "127.0.0.1"
    port: int = 0
    shared: str = ""  # nginx's configuration outside its `server`

    @property
    def url(self):
        return f"{'https' if self.certificate else 'http'}://{self.host}:{self.port}"

    def requests(self):
        """Return the method, target and status of each since the last call, on nginx or Apache."""
        lines = (self._folder / "access").read_text().splitlines()
        new, self._logged = lines[self._logged :], len(lines)
        return [re.fullmatch(r"(\S+) (.*) (\d+)", line).groups() for line in new]

    def __enter__(self):
        self.port, self._logged = self.port or free_port(self.host), 0
        self._scratch = tempfile.TemporaryDirectory(prefix="httpd-")
        self._folder = Path(self._scratch.name)
        self._folder.chmod(0o755)
        libraries = ":".join(map(str, programs().glob("usr/lib/*-linux-*")))
        environment = {"TZ": self.zone, "LD_LIBRARY_PATH": libraries, "HOME": str(self._folder)}
        command = getattr(self, "_" + self.kind.partition("-")[0])()
        with (log := self._folder / "output").open("w") as output:
            self._process = subprocess.Popen(
                command, env=environment, stdout=output, stderr=output, start_new_session=True
            )
        wait_until(lambda: self._is_listening() or self._process.poll() is not None, 20)
        assert self._process.poll() is None, log.read_text()
        return self

    def __exit__(self, *_):
        signal_family(self._process, signal.SIGKILL)
        self._process.wait()
        self._scratch.cleanup()

    def _is_listening(self):
        rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
        return any(row[1].endswith(f":{self.port:04X}") and row[3] == "0A" for row in rows)

    def _configuration(self, text):
        (path := self._folder / "configuration").write_text(text + "\n")
        return path

    def _nginx(self):
        folder, pem = self._folder, self.certificate
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        tls = f"ssl http2; ssl_certificate {pem}; ssl_certificate_key {pem}" if pem else ""
        text = f"""
            load_module {programs()}/usr/lib/nginx/modules/ngx_http_fancyindex_module.so;
            daemon off; pid {folder}/pid; events {{}}
            http {{
                {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
                log_format short '$request_method $request_uri $status';
                access_log {folder}/access short;
                default_type application/octet-stream; sendfile on;
                ssl_protocols TLSv1.2 TLSv1.3;
                {self.shared}
                server {{
                    listen {self.host}:{self.port} {tls};
                    root {self.root}; {_STYLES[self.kind]} {self.options}
                }}
            }}"""
        return [programs() / "usr/sbin/nginx", "-e", "stderr", "-c", self._configuration(text)]

    def _apache(self):
        modules = ["mpm_event", "authz_core", "autoindex", "dir", "mime"]
        modules += ["ssl"] if self.certificate else []
        folder = programs() / "usr/lib/apache2/modules"
        lines = [
            *(f"LoadModule {name}_module {folder}/mod_{name}.so" for name in modules),
            *(["User #65534", "Group #65534"] if os.geteuid() == 0 else []),
            *(["SSLEngine on", f"SSLCertificateFile {self.certificate}"] * bool(self.certificate)),
            f"ServerName {self.host}",
            f"Listen {self.host}:{self.port}",
            f"DocumentRoot {self.root}",
            "PidFile pid\nErrorLog output\nTypesConfig /dev/null\nAddType text/html .html",
            'CustomLog access "%m %U %>s"',
            "Options Indexes FollowSymLinks",
            _STYLES[self.kind],
            self.options,
        ]
        path = self._configuration("\n".join(lines))
        return [programs() / "usr/sbin/apache2", "-DFOREGROUND", "-d", self._folder, "-f", path]

    def _lighttpd(self):
        path = self._configuration(
            f"""server.document-root = "{self.root}"
            server.bind = "{self.host}"
            server.port = {self.port}
            server.modules = ("mod_dirlisting")
            mimetype.assign = (".html" => "text/html", "" => "application/octet-stream")
            dir-listing.activate = "enable"
            {self.options}"""
        )
        modules = programs() / "usr/lib/lighttpd"
        return [programs() / "usr/sbin/lighttpd", "-D", "-m", modules, "-f", path]

    def _caddy(self):
        path = self._configuration(
            f"{{\nadmin off\n}}\nhttp://:{self.port} {{\nbind {self.host}\n"
            f"root * {self.root}\nfile_server browse\n{self.options}\n}}"
        )
        return [programs() / "usr/bin/caddy", "run", "--adapter=caddyfile", f"--config={path}"]

    def _python(self):
        arguments = ["--bind", self.host, "--directory", self.root, str(self.port)]
        return [sys.executable, "-m", "http.server", *arguments]
