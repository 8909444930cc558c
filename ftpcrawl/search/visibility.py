"""The query for what visitors may not see, which lies beneath every query of theirs."""

from collections.abc import Iterable, Mapping

from ftpcrawl.model.sites.visibility import Visibility
from ftpcrawl.search.query.ast import AllOf, Among, Node, Not, Within, any_of


def hidden_from_visitors(shown: Mapping[str, Visibility], indexed: Iterable[str]) -> Node | None:
    """Match exactly the entries of the `indexed` sites that no visibility shows."""

    def under(places: Iterable[tuple[str, bytes]]) -> Within:
        return Within(tuple(sorted(places)), deep=True)

    parts: list[Node] = []
    if private := sorted(set(indexed) - shown.keys()):
        parts.append(Among("site", tuple(private)))
    if partly := [site for site, each in shown.items() if not each.is_whole]:
        published = under((site, folder) for site in partly for folder in shown[site].folders)
        parts.append(AllOf((Among("site", tuple(partly)), Not(published))))
    barriers = [
        (site, *pair) for site, each in shown.items() for pair in sorted(each.hidden.items())
    ]
    if total := [(site, folder) for site, folder, exempt in barriers if not exempt]:
        parts.append(under(total))
    for site, folder, exempt in barriers:
        if exempt:
            parts.append(AllOf((under([(site, folder)]), Not(under((site, e) for e in exempt)))))
    return any_of(*parts) if parts else None
