import pytest

from tests.support.website import Website


@pytest.fixture
def website(ftpcrawl, catalog):
    with Website(ftpcrawl, "--no-manager") as running:
        yield running
