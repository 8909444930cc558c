"""Ranges, their guard and seed files, as pure functions: nothing here can connect."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.config.seeds import Seeds, read_seeds
from ftpcrawl.errors import UsageError
from ftpcrawl.model.address_ranges import (
    Span,
    Targets,
    check_allowed,
    merged,
    parse_ports,
    parse_range,
)


def addresses(text, *excluded):
    return [host for host, _ in Targets([(parse_range(text), [21])], map(parse_range, excluded))]


@pytest.mark.parametrize(
    ("text", "count", "first", "last"),
    [
        ("10.1.2.77/30", 4, "10.1.2.76", "10.1.2.79"),
        ("10.1.2.0/255.255.255.252", 4, "10.1.2.0", "10.1.2.3"),
        ("10.1.2.3-9", 7, "10.1.2.3", "10.1.2.9"),
        ("10.1.2.250 – 10.1.3.4", 11, "10.1.2.250", "10.1.3.4"),
        ("10.1.*.*", 65_536, "10.1.0.0", "10.1.255.255"),
        ("10.1.*.7", 256, "10.1.0.7", "10.1.255.7"),
        ("10.1.2-3.*", 512, "10.1.2.0", "10.1.3.255"),
        ("10.1.2.3", 1, "10.1.2.3", "10.1.2.3"),
        ("fd00::/126", 4, "fd00::", "fd00::3"),
        ("169.253.255.255-169.255.0.0", 2, "169.253.255.255", "169.255.0.0"),
    ],
)
def test_forms(text, count, first, last):
    found = addresses(text)
    assert (len(found), found[0], found[-1]) == (count, first, last)


def test_excluded_ranges():
    assert addresses("10.0.0.1-6", "10.0.0.2-3", "10.0.0.6/31") == [
        "10.0.0.1",
        "10.0.0.4",
        "10.0.0.5",
    ]


@pytest.mark.parametrize(
    "text", ["10.1.2.9-3", "10.1.2.3-300", "10.1.*", "10.0.0.0/33", "010.1.1.*", "x"]
)
def test_malformed(text):
    with pytest.raises(UsageError, match="is not a range"):
        parse_range(text)


def test_ports():
    assert parse_ports("21, 2121-2123,21") == [21, 2121, 2122, 2123]
    with pytest.raises(UsageError, match="ports must be"):
        parse_ports("21,0")


spans = st.lists(
    st.tuples(st.integers(0, 30), st.integers(0, 30)).map(lambda ends: Span(*sorted(ends)))
)


@given(spans, spans)
def test_merging(wanted, holes):
    def numbers(each):
        return [number for first, last in each for number in range(first, last + 1)]

    assert numbers(merged(wanted, holes)) == sorted(set(numbers(wanted)) - set(numbers(holes)))


@pytest.mark.parametrize(
    ("text", "declared", "refusal"),
    [
        ("10.1.*.*", [], None),
        ("10.0.0.0/15", [], "larger than a /16; .* `ftpcrawl ranges declare '10.0.0.0/15'`"),
        ("198.51.100.0/24", [], "has public addresses"),
        ("172.31.255.250-172.32.0.1", [], "has public addresses"),
        ("198.51.100.0/24", ["198.51.100.0/25", "198.51.100.128/25"], None),
        ("10.0.0.0/12", ["10.0.0.0/8"], None),
        ("10.1.1.*", ["198.51.100.0/24"], "outside your declared networks"),
        ("169.254.169.254", ["169.254.0.0/16"], "never probed"),
        ("::ffff:169.254.169.254", [], "never probed"),
        ("fd00:ec2::254", [], "never probed"),
        ("224.0.0.0/24", [], "never probed"),
        ("fe80::/120", [], "never probed"),
        ("fd00::/64", ["fd00::/64"], "more than the limit"),
    ],
)
def test_the_guard(text, declared, refusal):
    arguments = parse_range(text), list(map(parse_range, declared))
    if refusal:
        with pytest.raises(UsageError, match=refusal):
            check_allowed(*arguments)
    else:
        assert check_allowed(*arguments) is None


def seeds_of(tmp_path, content):
    (tmp_path / "seeds").write_bytes(content if isinstance(content, bytes) else content.encode())
    read_seeds(tmp_path / "seeds", seeds := Seeds())
    sites = [
        (s.name, s.password, path, seeds.descriptions.get(s.name)) for s, path in seeds.locations
    ]
    return sites, [(each.text, ports) for each, ports in seeds.ranges]


TABLE = (
    "host,port,user,password,description\n"
    'a.test,2121,ann,"p,w",物理系的课件\n'
    "b.test,,,,\n"
    "10.0.0.*,990,,,\n"
)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", "\t").replace("p\tw", "p,w").encode("utf-16"),
        TABLE.encode("gbk"),
        "sep=;\n" + TABLE.replace(",", ";").replace("p;w", "p,w"),
        "Campus servers,,,,\n,,,,\n"
        + TABLE.replace("\nb", "\n\n,,,,\nb").replace("2121", "2121.0"),
        TABLE.replace("host,port,user", " Host Name ,PORT,User_Name"),
        TABLE.partition("\n")[2],
        TABLE.replace("\na", "\n---,:--,--:,-,-\na").replace(",", "|").replace("p|w", "p,w"),
        TABLE.replace("host,port,user,password,description", "Host,Port,User ID,Password,Site"),
        TABLE.replace("host,port,user,password,description", "Site,FTP port,Login name,PW,Notes"),
        TABLE.replace("host,port,user,password,description", "主机,端口号,账号,密码,说明"),
        'Notes,Password,User,Port,IP\n物理系的课件,"p,w",ann,2121,a.test\n,,,,b.test\n,,,990,10.0.0.*\n',
    ],
)
def test_tables_as_people_save_them(content, tmp_path):
    sites = [("ann@a.test:2121", "p,w", b"/", "物理系的课件"), ("b.test", None, b"/", None)]
    assert seeds_of(tmp_path, content) == (sites, [("10.0.0.*", [990])])


@pytest.mark.parametrize("top", ["", "\ufeff", "Our FTP servers\r\n\r\n", "# sites\n", "host\n"])
def test_lists_as_people_type_them(top, tmp_path):
    text = top + " ftp://a.test/x, y/C# \r\n\nB.TEST:2121  # lab\n10.0.0.1 - 10.0.0.9\n"
    sites = [("a.test", None, b"/x, y/C#", None), ("b.test:2121", None, b"/", None)]
    assert seeds_of(tmp_path, text) == (sites, [("10.0.0.1-10.0.0.9", None)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.test\n\nrsync://u:hunter2@b.test\n", "line 3: .*must begin with ftp"),
        ("a.test\nb.test,21,ann,hunter2\n", "line 2: it is not one URL"),
        ("host,port\na.test,hunter2\n", "line 2: its port is not a number"),
        ("host,password\na.test,hunter2,more\n", "line 2: it has more cells"),
        ("host,user\n10.0.0.*,ann\n", "line 2: a range is scanned anonymously"),
        ("a.test\n10.0.0.9-1\n", "line 2: .*is not a range"),
        ('host,user,password,note\na.test,,,"Physics\nnas,ann,hunter2,"Lab"', "line 2: a quote"),
        ('host\tnote\n\n# a\t"5 inch\nftp://ann:hunter2@b.test\n', "line 3: a quote"),
        ("a.test\n---\n", "line 2: .*neither a name"),
        ("# nothing\n", "names no site"),
        ("host,password\na.test,hunter2\n", "line 2: it has a password but no user"),
        ("host,Who logs in (user),password\na.test,ann,hunter2\n", "seems to be about the login"),
        ("host,IP,user\na.test,b.test,ann\n", "'host' and 'IP' both give the host"),
        ("host,user,login\na.test,ann,bob\n", "both give the user"),
        ("host,protocol\na.test,rsync\n", "line 2: its protocol must be"),
        ("host,protocol\nftps://a.test,ftpes\n", "line 2: its URL and its protocol disagree"),
        ("host,user,password\na.test,ann,hunter2é\n".encode("cp1252"), "save the file as UTF-8"),
    ],
)
def test_a_bad_line_is_named(content, message, tmp_path):
    with pytest.raises(UsageError, match=message) as caught:
        seeds_of(tmp_path, content)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("row", "site", "password"),
    [
        ("h,,ftp,", "h", None),
        ("h,,ftp,secret", "ftp@h", "secret"),
        ("ftp://ftp:secret@h,,ftp,", "ftp@h", "secret"),
        ("ftp://ftp@h,,,guest", "h", "guest"),
        ("ftp://anonymous@h,,ann,", "ann@h", None),
    ],
)
def test_the_account_of_a_row(row, site, password, tmp_path):
    (tmp_path / "seeds").write_text(f"host,port,user,password\n{row}\n")
    read_seeds(tmp_path / "seeds", seeds := Seeds())
    assert [(each.name, each.password) for each, _ in seeds.locations] == [(site, password)]


def test_a_description_may_have_several_lines(tmp_path):
    sites, _ = seeds_of(tmp_path, 'host,note\na.test,"Physics\nRoom 3"\nb.test,\n')
    assert [site[3] for site in sites] == ["Physics\nRoom 3", None]


def test_a_first_row_that_reads_like_a_header_is_a_row(tmp_path):
    (tmp_path / "seeds").write_text("nas,21,,,FTP server\nb.test,2121,,,Physics\n")
    read_seeds(tmp_path / "seeds", seeds := Seeds())
    assert seeds.descriptions == {"nas": "FTP server", "b.test:2121": "Physics"}


def test_a_protocol_column_and_a_short_password_in_utf8(tmp_path):
    rows = "Host,Site,Protocol,User,Password\na.test,Lab,FTPES,ann,é\nb.test,,ftps,,\nc.test,,,,\n"
    (tmp_path / "seeds").write_text(rows)
    read_seeds(tmp_path / "seeds", seeds := Seeds())
    assert [(each.name, each.scheme, each.password) for each, _ in seeds.locations] == [
        ("ann@a.test", "ftpes", "é"),
        ("b.test:990", "ftps", None),
        ("c.test", "ftp", None),
    ]


def test_the_ports_of_a_run_apply_to_whatever_has_none():
    one, several = Seeds([2121]), Seeds([21, 2121])
    for text in ("10.0.0.7", "a.test", "b.test:21", "ftp://10.0.0.8/pub"):
        one.add(text)
    for text in ("10.0.0.7", "fd00::7"):
        several.add(text)
    names = [each.name for each, _ in one.locations]
    assert names == ["10.0.0.7:2121", "a.test:2121", "b.test", "10.0.0.8"]
    assert [each.text for each, _ in several.ranges] == ["10.0.0.7", "fd00::7"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("Host,Port,Name,Password\na.test,21,ann,P@ssw0rd", "no user"),
        ("Host,Port,ID,Password\na.test,21,ann,me@a.org", "no user"),
        ("Host,Password\na.test,P@ssw0rd", "no user"),
        ("Host,Port,Benutzer,Kennwort\na.test,21,ann,geheim", "about the login"),
        ("Host,Type,User,Password\na.test,ftpes,ann,x", "holds a protocol"),
    ],
)
def test_no_column_that_guards_a_login_is_ignored(table, cause, tmp_path):
    (tmp_path / "seeds").write_text(table)
    with pytest.raises(UsageError, match=cause):
        read_seeds(tmp_path / "seeds", Seeds())


NMAP_XML = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE nmaprun>
<nmaprun><host><address addr="AA:BB:CC:00:00:01" addrtype="mac"/>
<address addr="10.1.2.3" addrtype="ipv4"/><ports>
<port protocol="tcp" portid="21"><state state="open"/><service name="ftp"/></port>
<port protocol="tcp" portid="22"><state state="open"/><service name="ssh"/></port>
<port protocol="tcp" portid="2121"><state state="closed"/><service name="ftp"/></port>
</ports></host><host><address addr="fd00::4" addrtype="ipv6"/><ports>
<port protocol="tcp" portid="991"><state state="open"/><service name="ftp" tunnel="ssl"/></port>
</ports></host></nmaprun>"""
NMAP_LINES = """# Nmap 7.93 scan initiated
Host: 10.1.2.3 (a.test)\tStatus: Up
Host: 10.1.2.3 (a.test)\tPorts: 21/open/tcp//ftp///, 22/open/tcp//ssh///, 2121/closed/tcp//ftp///
Host: fd00::4 ()\tPorts: 991/open/tcp//ssl|ftp//vsftpd 3/\tIgnored State: closed (999)
"""
FILEZILLA = """<FileZilla3><Servers><Folder>Work<Server><Host>a.test</Host><Port>2121</Port>
<Protocol>4</Protocol><User>ann</User><Pass encoding="base64">IOWvhiDnoIE=</Pass>
<Logontype>1</Logontype><Name>物理</Name><RemoteDir>1 0 3 pub 7 a 1 %20</RemoteDir></Server>
</Folder><Server><Host>b.test</Host><Protocol>1</Protocol><Name>Shell</Name></Server>
<Server><Host>d.test</Host><Port>443</Port><Protocol>5</Protocol><Logontype>0</Logontype></Server>
<Server><Host>e.test</Host><Protocol>7</Protocol><Name>Bucket</Name></Server>
<Server><Host>c.test</Host><Port>21</Port><Protocol>0</Protocol><User>stale</User>
<Logontype>0</Logontype></Server></Servers></FileZilla3>"""


@pytest.mark.parametrize("text", [NMAP_XML, NMAP_LINES])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_nmap_found_is_a_range_of_one_address(text, encoding, tmp_path, caplog):
    content = text.replace("\n", "\r\n").encode(encoding)
    assert seeds_of(tmp_path, content) == ([], [("10.1.2.3/32", [21])])
    assert "cannot find ftps://[fd00::4]:991" in caplog.text


def test_the_export_of_filezilla(tmp_path, caplog):
    sites, _ = seeds_of(tmp_path, FILEZILLA)
    assert sites == [
        ("ann@a.test:2121", " 密 码", b"/pub/a 1 %20", "物理"),
        ("b.test+sftp", None, b"/~", "Shell"),
        ("d.test+https", None, b"/", None),
        ("c.test", None, b"/", None),
    ]
    assert "Bucket has an unknown protocol" in caplog.text


def test_a_table_with_every_protocol(tmp_path):
    text = "host,protocol,user,path\na.test,SFTP,anonymous,\nb.test,ssh,li,/srv\nc.test,https,,\n"
    assert seeds_of(tmp_path, text)[0] == [
        ("anonymous@a.test+sftp", None, b"/~", None),
        ("li@b.test+sftp", None, b"/srv", None),
        ("c.test+https", None, b"/", None),
    ]
    with pytest.raises(UsageError, match="only for FTP"):
        seeds_of(tmp_path, "host,protocol\n10.0.0.0/30,sftp\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Nmap scan report for 10.1.2.3\n21/tcp open ftp\n", "-oX or -oG"),
        (NMAP_XML[:-30], "cut short"),
        ('<?xml version="1.0"?><bookmarks/>', "not from nmap or FileZilla"),
        (FILEZILLA.replace("base64", "crypt"), "master password"),
    ],
)
def test_an_export_that_cannot_be_used_is_named(text, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        seeds_of(tmp_path, text)
