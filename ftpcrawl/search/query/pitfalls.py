"""Tell why a query finds nothing, where it is written in some other language than ours."""

import re

from ftpcrawl.model.entries import DIR
from ftpcrawl.rows import FOLDERS
from ftpcrawl.search.query.ast import AllOf, Among, Between, Node
from ftpcrawl.search.query.language import FIELDS, typed_words

_NAMES = "|".join(FIELDS)
# The first pattern that a word matches explains it.
_PITFALLS = [
    (
        rf"(?i)(?:{_NAMES})(?:[<>=：].*)",
        "`%(word)s` was taken for part of a name. A filter has a colon, like size:>1gb.",
    ),
    (
        rf"(?i)(?!(?:{_NAMES}):)[a-z_]{{2,}}:(?!//).*",
        "`%(word)s` was taken for part of a name. The filters are %(filters)s.",
    ),
    (
        r"(?i)(?!s?ftp|http)[a-z]+://.*",
        "`%(word)s` is no site’s address. Type the file’s name instead.",
    ),
    (r"AND|&&?|\+\w.*", "There is no `%(word)s`: a space is enough, as every term must match."),
    (r"NOT|!\w.*", "There is no `%(word)s`. A dash leaves a term out, like -beta."),
    (r"or|.*\|.*", "There is no `%(word)s`. For either of two terms, put OR between them."),
    (
        r"\^.*|.*\$|.*(?:\\[.dw]|\.\+|\w\.\*[\w.]).*",
        "`%(word)s` looks like a regular expression. Use a glob, with *, ?, [1-3] or {a,b}.",
    ),
    (r"%.*|.*%", "In `%(word)s`, write * for any text."),
    (r".*\w\\\w.*", "In `%(word)s`, write / between folders."),
]


def pitfalls(query: str, node: Node) -> list[str]:
    found = []
    for word in typed_words(query):
        bare = word.lstrip("-(")
        for pattern, template in _PITFALLS:
            if not bare.startswith(('"', "“")) and re.fullmatch(pattern, bare):
                filters = ", ".join(f"{name}:" for name in FIELDS)
                found.append(template % {"word": bare, "filters": filters})
                break
    return [*dict.fromkeys(found), *_contradictions(node)]


def _contradictions(node: Node) -> list[str]:
    parts = _conditions(node)
    chosen = [part for part in parts if isinstance(part, Among)]
    is_of_folders = Among("type", (DIR,)) in chosen or Among("category", (FOLDERS,)) in chosen
    if is_of_folders and any(isinstance(p, Between) and p.field == "size" for p in parts):
        return ["A folder has no size here. `ftpcrawl du` and a folder’s page add it up."]
    of_files = [p for p in chosen if p.field in ("ext", "category") and FOLDERS not in p.values]
    if is_of_folders and of_files:
        return ["A folder has no ending and no type of its own."]
    if not all(_can_all_hold([p for p in chosen if p.field == part.field]) for part in chosen):
        return ["Every filter must match. For either value, use a comma: ext:iso,img."]
    return []


def _can_all_hold(filters: list[Among]) -> bool:
    """Return whether one value meets these filters of one field, as `tar.gz` meets `ext:gz`."""

    def meets(value: str, wanted: Among) -> bool:
        endings = tuple(f".{each}" for each in wanted.values if wanted.field == "ext")
        return value in wanted.values or value.endswith(endings)

    values = (value for each in filters for value in each.values)
    return len(filters) == 1 or any(all(meets(v, each) for each in filters) for v in values)


def _conditions(node: Node) -> list[Node]:
    if isinstance(node, AllOf):
        return [each for part in node.parts for each in _conditions(part)]
    return [node]
