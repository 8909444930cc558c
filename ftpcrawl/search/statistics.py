"""What a submitted search adds to the keywords, and to the weight of what it finds."""

import re

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.words import UNSPACED
from ftpcrawl.catalog.stats import keywords, usage
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.names import valid_text
from ftpcrawl.search.query.filters import FILTERS
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.language import FIELDS
from ftpcrawl.search.ranking.results import Page

# A search with more matches than this has singled none of them out. Counting its first page
# would only make the leaders lead by more.
_FEW = 10
_FILTER = re.compile(rf"(?:{'|'.join(FILTERS)}):\S*|(?:{'|'.join(FIELDS)}):|\bor\b")
_WORD = re.compile(rf"(?=([{UNSPACED}]{{2}}))|([^\W_{UNSPACED}]{{2,}})")


def phrase_of(query: str) -> str:
    return " ".join(fold(valid_text(query)).split())


def record(catalog: Catalog, query: str, page: Page | None, mark: int | None = None) -> None:
    text, phrase = " ".join(valid_text(query).split()), phrase_of(query)
    if phrase and not re.search(r":[^/\s]*@", phrase):  # a pasted URL may hold a password
        keywords.count(catalog, phrase, text, words_of(phrase), mark)
    if page and page.total <= _FEW:
        files = [(hit.site, hit.raw_path) for hit in page.hits if hit.type != DIR]
        usage.count(catalog, usage.SEARCHED, files)


def words_of(phrase: str) -> list[str]:
    found = _WORD.findall(_FILTER.sub(" ", phrase))
    return list(dict.fromkeys(pair or word for pair, word in found))
