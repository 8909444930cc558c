"""A search as an address holds it: the query, with the filters and order beside it."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from ftpcrawl.operations.view import View
from ftpcrawl.search.advice import Advice, advise
from ftpcrawl.search.query.ast import SORTS, Node, all_of
from ftpcrawl.search.query.filters import Context, parse_filter
from ftpcrawl.search.query.language import MAX_CHARACTERS, parse
from ftpcrawl.search.ranking.results import Sort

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
        return self.order == Sort() and not any(getattr(self, name) for name in _FILTERS)

    def node(self, context: Context, without: str = "") -> Node:
        return all_of(parse(self.q, context), *self._filters(context, without))

    def advice(self, view: View) -> Advice:
        context = view.context()
        return advise(view.index.results, self.q, context, self._filters(context))

    def _filters(self, context: Context, without: str = "") -> list[Node]:
        chosen = [name for name in _FILTERS if getattr(self, name) and name != without]
        return [parse_filter(name, getattr(self, name), context) for name in chosen]
