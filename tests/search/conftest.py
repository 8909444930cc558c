import time
from dataclasses import replace

import pytest

from ftpcrawl.search.engine import Engine
from ftpcrawl.search.query.language import parse
from ftpcrawl.search.ranking.results import Sort


class Searching:
    """Searches in this process, on the index that the `ftpcrawl` fixture's commands use too."""

    def __init__(self, catalog):
        self.catalog = catalog
        self.engine = Engine(catalog)
        self.read = 0

    def view(self):
        self.read = 0
        return self.engine.view(lambda read, _: setattr(self, "read", read))

    def parse(self, query, view):
        context = view.context(self.catalog)
        return parse(query, replace(context, now=int(time.time())))

    def __call__(self, query, *sort):
        view = self.view()
        page = view.results.page(self.parse(query, view), Sort(*sort), 0, 1_000)
        assert page.total == len(page.hits)
        return [hit.path for hit in page.hits]


@pytest.fixture
def search(catalog, ftpcrawl):
    catalog.options = replace(catalog.options, home=ftpcrawl.environment["FTPCRAWL_HOME"])
    return Searching(catalog)
