import pytest


@pytest.fixture
def to(tmp_path):
    return tmp_path / "to"


@pytest.fixture
def get(ftpcrawl, to):
    """Runs `get` into `to`. Its outcome's `results` maps each file's name to what became of it."""

    def run(*arguments, status=0):
        outcome = ftpcrawl("get", *arguments, "--to", to, "--format=jsonl", status=status)
        outcome.results = {row["url"].rpartition("/")[2]: row["result"] for row in outcome.rows}
        return outcome

    return run
