"""Everything that a page can say has its Chinese."""

import ast
from importlib.resources import files

import jinja2
import pytest

from ftpcrawl.config.options import FIELDS, SAVABLE
from ftpcrawl.web.translation import translated, translations

PACKAGE = files("ftpcrawl")
# The modules whose errors a form or a query can meet.
SOURCES = """
    config/options.py model/address_ranges.py model/sites/schedule.py model/urls.py
    sources/ftp/connection/login.py manager/nodes.py catalog/sites/*.py catalog/watches/*.py
    search/query/language.py search/query/filters.py operations/sites/registry.py
    operations/sites/edits.py operations/sites/checks.py operations/sites/proposals.py
    operations/sites/actions.py operations/admin/scans.py operations/changes/watches.py
    operations/changes/messages.py operations/views/downloads.py operations/views/zip_contents.py
    model/sites/roots.py inside/*.py web/**/*.py
"""


def is_translated(sentence):
    return translated("zh", sentence) != sentence


def test_templates_and_settings():
    extract = jinja2.Environment(extensions=["jinja2.ext.i18n"]).extract_translations
    texts = [FIELDS[name].metadata["about"] for name in SAVABLE]
    for template in PACKAGE.joinpath("web/templates").rglob("*.*"):
        texts += [m if isinstance(m, str) else m[0] for *_, m in extract(template.read_text())]
    known = translations("zh")._catalog
    assert len(texts) > 250
    assert [text for text in texts if text not in known and (text, 0) not in known] == []


def sentences_in(path):
    """Yield the text of each error, failure and notice, with a stand-in for each value."""
    for node in ast.walk(ast.parse(path.read_text())):
        name = getattr(getattr(node, "func", None), "id", "")
        is_notice = isinstance(node, ast.Tuple) and "'good'" in ast.unparse(node)[:7]
        is_outcome = isinstance(node, ast.Return) and path.name == "actions.py"
        if name.endswith(("Error", "Exception", "Failure")) and name != "FilterError":
            texts = node.args
        else:
            texts = node.elts[1:] if is_notice else [node.value] if is_outcome else []
        for text in texts:
            parts = text.values if isinstance(text, ast.JoinedStr) else [text]
            sentence = "".join(str(p.value) if isinstance(p, ast.Constant) else "X" for p in parts)
            if " " in sentence:
                yield sentence


def test_errors_and_notices():
    modules = [list(PACKAGE.glob(pattern)) for pattern in SOURCES.split()]
    assert all(modules)
    found = [sentence for paths in modules for path in paths for sentence in sentences_in(path)]
    assert len(found) > 120
    assert [sentence for sentence in found if not is_translated(sentence)] == []


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        (
            "depth must be yes or no, not 'yes or no'.",
            "depth 必须是“yes”或“no”，而不是 'yes or no'。",
        ),
        (
            "h could not be crawled: the login was refused (530 No (sorry)).",
            "无法抓取 h：登录被拒绝（530 No (sorry)）。",
        ),
        ("The exclude 100%(x)s matches nothing.", "100%(x)s"),
        ("Something else.", "Something else."),
    ],
)
def test_values_are_kept_and_causes_are_translated(sentence, expected):
    assert expected in translated("zh", sentence)
