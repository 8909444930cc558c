"""The API's changes and lists of names."""

from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.trees import make_tree


def test_changes_and_names_as_each_reader_may_see_them(ftpcrawl, catalog, website, root):
    make_tree(root, {"open/gone": 1, "open/SRR1.fq": 1, "hush/SRR2.fq": 1})
    with FtpServer("pyftpdlib", root) as server:
        ftpcrawl("crawl", f"ftp://{USER}:{PASSWORD}@{server.site}")
        ftpcrawl("sites", "publish", f"{USER}@{server.site}/open")
        (root / "open/gone").unlink()
        make_tree(
            root,
            {f"{top}/n{n}": 1 for top in ("open", "hush") for n in range(5)} | {"open/SRR1.fq": 2},
        )
        ftpcrawl("crawl")
    visitor = website.visitor

    def all_changes(auth=None, **asked):
        rows, answer = [], {"next": ""}
        while answer["next"] is not None:
            asked |= {"limit": 2, "after": answer["next"]}
            answer = visitor.get("/api/changes", params=asked, auth=auth).json()
            rows += answer["changes"]
        return sorted(rows, key=lambda row: row["path"])

    everything = sorted(ftpcrawl("changes", "--format=jsonl").rows, key=lambda row: row["path"])
    assert all_changes(website.login()) == everything
    assert [row["name"] for row in all_changes()] == ["SRR1.fq", *(f"n{n}" for n in range(5))]
    assert [row["old_size"] for row in all_changes(q="ext:fq", since="1d", only="changed")] == [1]
    for wrong in (
        {"since": "soon"},
        {"since": "0001-01-01T00:00+10:00"},
        {"after": "x"},
        {"site": "hush.test"},
    ):
        assert visitor.get("/api/changes", params=wrong).status_code == 400

    answer = visitor.post("/api/names", json={"names": ["SRR1", "SRR2"], "q": "is:file"}).json()
    assert ([hit["ext"] for hit in answer["hits"]], answer["missing"]) == (["fq"], ["SRR2"])
    for names in ([], [" "], ["x"] * 1_001):
        assert visitor.post("/api/names", json={"names": names}).status_code == 400
    lone = {"content": b'{"names": ["\\ud800"]}', "headers": {"content-type": "application/json"}}
    assert visitor.post("/api/names", **lone).status_code in (200, 400)
    assert "POST /api/names" in visitor.get("/docs").text
