"""A search as an address holds it: the query, with the filters and order beside it."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from ftpcrawl.operations.views.view import View
from ftpcrawl.search.advice import Advice, advise
from ftpcrawl.search.query.ast import SORTS, Node, all_of
from ftpcrawl.search.query.filters import Context, parse_filter
from ftpcrawl.search.query.language import MAX_CHARACTERS, parse
from ftpcrawl.search.ranking.results import Sort
from ftpcrawl.web.paging import PageNumber

_FILTERS = ("type", "site", "ext", "size", "modified")


def _known_sort(text: str) -> str:
    if text not in SORTS:
        raise ValueError(f"it must be one of {', '.join(SORTS)}")
    return text


def _filter(example: str) -> Any:
    return Field("", max_length=MAX_CHARACTERS, description=f"As the query's filter: {example}")


SortName = Annotated[str, AfterValidator(_known_sort)]


class Search(BaseModel):
    q: str = Field("", description="The query")
    type: str = _filter("video")
    site: str = _filter("ftp.example.org")
    ext: str = _filter("iso,img")
    size: str = _filter(">1gb")
    modified: str = _filter("<7d")
    sort: SortName = Field("relevance", description=", ".join(SORTS))
    reverse: bool = Field(False, description="Reverse any order but relevance")

    @property
    def order(self) -> Sort:
        return Sort(self.sort, self.reverse)

    @property
    def is_plain(self) -> bool:
        return not self.settings

    @property
    def chosen(self) -> dict[str, str]:
        """These are the filters that have a value."""
        return {name: value for name in _FILTERS if (value := getattr(self, name))}

    @property
    def settings(self) -> dict[str, str]:
        """These are all of its parameters but the query that differ from their defaults."""
        order = {"sort": self.sort} if self.sort != Sort().by else {}
        return self.chosen | order | ({"reverse": "1"} if self.reverse else {})

    def node(self, context: Context, without: str = "") -> Node:
        return all_of(parse(self.q, context), *self.filters(context, without))

    def node_with_optional_query(self, context: Context) -> Node:
        """With no query, it is only the filters."""
        return self.node(context) if self.q.strip() else all_of(*self.filters(context))

    def advice(self, view: View, found: int) -> Advice:
        context = view.context()
        return advise(view.index.results, self.q, context, self.filters(context), found)

    def filters(self, context: Context, without: str = "") -> list[Node]:
        return [parse_filter(n, value, context) for n, value in self.chosen.items() if n != without]


class PagedSearch(Search):
    page: PageNumber = 1
