"""Logins and host keys, on a real OpenSSH."""

import hashlib
import subprocess

import asyncssh
import pytest

from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.sites.wording import offered_pin
from ftpcrawl.sources.source import giving_up_on_failure
from tests.support.openssh import HOST_KEYS, KEY, PIN, SshServer, openssh, write_key
from tests.support.servers import USER, FtpServer, free_port
from tests.support.website import wait_until

OTHER = asyncssh.generate_private_key("ssh-ed25519")
OTHER_KIND = asyncssh.generate_private_key("ecdsa-sha2-nistp384")  # the server has none of these


@pytest.fixture
def contact(using):
    async def check(source, _):
        with giving_up_on_failure(source):
            await source.check()
        return source.findings.contact

    return lambda url, **given: using(url, check, **{"retries": 0, **given})


@pytest.fixture
def agent(tmp_path, monkeypatch):
    """Starts OpenSSH's agent. Call it with the keys to add."""
    path, programs = tmp_path / "agent", openssh() / "usr/bin"
    monkeypatch.setenv("SSH_AUTH_SOCK", str(path))

    def add(*keys):
        for key in keys:
            command = [programs / "ssh-add", "-q", "-"]
            subprocess.run(command, input=key.export_private_key(), check=True)

    command = [programs / "ssh-agent", "-D", "-a", path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_until(path.exists)
        yield add
        process.kill()


def strangers(count):
    return [asyncssh.generate_private_key("ssh-ed25519") for _ in range(count)]


def test_an_unknown_key_is_refused_before_any_login(server, contact):
    logged = len(server.log)
    event, reason, *_ = contact(server.url_with_password)
    assert (event, offered_pin(reason)) == (Event.UNREACHABLE, PIN)
    assert "not known" in reason
    assert USER not in server.log[logged:]
    assert contact(server.url_with_password, pin=PIN).event == Event.LOGGED_IN
    assert USER in server.log[logged:]


@pytest.mark.parametrize(
    "pin",
    [HOST_KEYS[1].get_fingerprint(), hashlib.sha256(HOST_KEYS[0].public_data).hexdigest()],
    ids=["as ssh shows it", "in hexadecimal"],
)
def test_any_of_its_keys_may_be_pinned(server, contact, pin):
    assert contact(server.url_with_password, pin=pin).event == Event.LOGGED_IN


@pytest.mark.parametrize("known", [None, OTHER, OTHER_KIND])
def test_a_changed_key_is_another_server(server, contact, ssh_folder, known):
    (ssh_folder / "known_hosts").write_text(server.known_hosts_line(known or HOST_KEYS[0]))
    pin = {} if known else {"pin": OTHER.get_fingerprint()}  # which outranks known_hosts
    logged = len(server.log)
    event, reason, *_ = contact(server.url_with_password, **pin)
    assert (event, offered_pin(reason)) == (Event.OTHER_SERVER, PIN)
    assert USER not in server.log[logged:]
    assert contact(server.url_with_password, pin=PIN).event == Event.LOGGED_IN


def test_known_hosts_is_read_as_ssh_reads_it(server, contact, ssh_folder):
    (known := ssh_folder / "known_hosts").write_text(server.known_hosts_line(HOST_KEYS[1]))
    subprocess.run(
        [openssh() / "usr/bin/ssh-keygen", "-Hf", known], check=True, capture_output=True
    )
    known.write_bytes(b"damaged\r\n\r\n# \xff\r\n" + known.read_bytes().replace(b"\n", b"\r\n"))
    assert contact(server.url_with_password).event == Event.LOGGED_IN


def test_a_revoked_key_cannot_be_pinned(server, contact, ssh_folder):
    (ssh_folder / "known_hosts").write_text("@revoked " + server.known_hosts_line())
    assert "revoked" in contact(server.url_with_password, pin=PIN).reason


def test_no_setting_turns_the_check_off(server, contact, ssh_folder):
    (ssh_folder / "config").write_text("StrictHostKeyChecking no\nUserKnownHostsFile none\n")
    assert offered_pin(contact(server.url_with_password).reason) == PIN


def test_an_authority_vouches_for_a_host(root, contact, ssh_folder):
    certificate = OTHER.generate_host_certificate(HOST_KEYS[0], "host", principals=["127.0.0.1"])
    certificate.write_certificate(root / "certificate")
    with SshServer(root=root, options=[f"HostCertificate {root}/certificate"]) as server:
        assert offered_pin(contact(server.url_with_password).reason) == PIN
        (ssh_folder / "known_hosts").write_text("@cert-authority " + server.known_hosts_line(OTHER))
        assert contact(server.url_with_password).event == Event.LOGGED_IN


def test_the_default_key_and_a_named_one(server, contact, ssh_folder):
    assert contact(server.url, pin=PIN).event == Event.PASSWORD_MISSING
    write_key(ssh_folder / "named", KEY)
    assert contact(server.url, pin=PIN, ssh_key="~/.ssh/named").event == Event.LOGGED_IN
    write_key(ssh_folder / "id_ed25519", KEY)
    assert contact(server.url, pin=PIN).event == Event.LOGGED_IN


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("PuTTY", "not a key")])
def test_a_named_key_that_cannot_be_used(server, contact, ssh_folder, content, cause):
    if content:
        (ssh_folder / "named").write_text(content)
    assert cause in contact(server.url, pin=PIN, ssh_key="~/.ssh/named").reason


def test_a_named_key_with_a_passphrase_is_found_among_the_agents(
    server, contact, ssh_folder, agent
):
    named = write_key(ssh_folder / "named", KEY, "passphrase")
    assert "ssh-agent" in contact(server.url, pin=PIN, ssh_key=named).reason
    agent(*strangers(7), KEY)
    assert contact(server.url, pin=PIN, ssh_key=named).event == Event.LOGGED_IN


def test_many_keys_do_not_use_up_the_passwords_try(server, contact, agent):
    agent(*strangers(7))
    assert contact(server.url_with_password, pin=PIN).event == Event.LOGGED_IN


def test_none_borrows_no_key_and_no_setting(server, contact, ssh_folder, agent):
    url = f"sftp://{USER}:wrong@{server.site}"
    agent(KEY)
    assert contact(url, pin=PIN).event == Event.LOGGED_IN
    write_key(ssh_folder / "id_ed25519", KEY)
    (ssh_folder / "config").write_text(f"ProxyCommand touch {ssh_folder}/ran\n")
    assert contact(url, pin=PIN, ssh_key="none").event == Event.PASSWORD_REFUSED
    assert not (ssh_folder / "ran").exists()


def test_an_alias_with_a_jump_host(server, contact, ssh_folder):
    (ssh_folder / "known_hosts").write_text(server.known_hosts_line())
    write_key(ssh_folder / "lab", KEY)
    (ssh_folder / "config").write_text(
        "Host 127.0.0.2\n ProxyJump 127.0.0.3\n RemoteCommand false\n IdentityFile ~/.ssh/absent\n"
        f"Host *\n HostName {server.host}\n Port {server.port}\n User {USER}\n"
        " IdentityFile ~/.ssh/lab\n"
    )
    logged = len(server.log)
    assert contact("sftp://127.0.0.2").reason is None
    assert server.log[logged:].count("Accepted publickey") == 2


def test_a_proxy_is_used(server, contact, root):
    with FtpServer("socks5", root) as proxy:
        through = {"pin": PIN, "proxy": f"socks5://{proxy.site}"}
        assert contact(server.url_with_password, **through).event == Event.LOGGED_IN
    assert "gave no connection" in contact(server.url_with_password, **through).reason


def test_servers_that_give_no_sftp(contact, root):
    assert contact(f"sftp://127.0.0.1:{free_port()}").reason == "the connection was refused"
    with SshServer(root=root, subsystem="/bin/false") as server:
        assert "did not start SFTP" in contact(server.url_with_password, pin=PIN).reason
