"""Braces in globs, wherever a glob is given."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftpcrawl.config.options import Options, as_saved, parse_site_options, setting_text
from ftpcrawl.errors import UsageError
from ftpcrawl.inside.kinds import text_names
from ftpcrawl.model import braces
from ftpcrawl.model.globs import Inclusion, exclusion, join_globs, split_globs
from ftpcrawl.model.paths import lineage
from ftpcrawl.web.translation import translated


def in_braces(choices):
    return "{" + ",".join(text for text, _ in choices) + "}", [m for _, ms in choices for m in ms]


def in_a_row(pair):
    (first, firsts), (second, seconds) = pair
    return first + second, [one + other for one in firsts for other in seconds]


# A text with braces, made together with all that it stands for.
BRACED = st.recursive(
    st.sampled_from(["", "a", "b", "ab", "/", "a/b", "*", "{x}"]).map(lambda text: (text, [text])),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map(in_braces)
        | st.tuples(inner, inner).map(in_a_row)
    ),
    max_leaves=8,
)
PATHS = st.lists(st.sampled_from(["a", "b", "ab", "ba", "{x}"]), min_size=1, max_size=3).map(
    lambda names: ("/" + "/".join(names)).encode()
)


@settings(max_examples=300)
@given(BRACED, st.sampled_from(["", "/", "/a"]), st.lists(PATHS, min_size=5, max_size=5))
def test_a_glob_matches_what_its_expansions_do(braced, start, paths):
    glob, meanings = start + braced[0], [start + each for each in braced[1]]
    assert list(braces.expansions(glob)) == meanings
    if not any(meanings):
        return
    assert split_globs(f"x,{glob},y") == ["x", glob, "y"]
    excluded, included = exclusion([glob]), Inclusion([glob])
    plain = exclusion(list(filter(None, meanings)))
    for path in paths:
        assert bool(excluded(path)) == bool(plain(path))
        if plain(path):
            *folders, parent, _ = lineage(path)
            assert all(included.covers(each, may_be_folder=True) for each in [*folders, parent])
            assert excluded(parent) or excluded.may_match_in(parent)


@settings(max_examples=500)
@given(st.lists(st.text("{{}},, \\a", min_size=1, max_size=7).map(str.strip).filter(bool)))
def test_lists_survive_being_joined(globs):
    assert split_globs(join_globs(globs)) == globs
    assert split_globs(join_globs(globs, escapes_every_comma=True)) == globs


@given(st.text("{},a1.", min_size=1))
def test_a_name_matches_itself(name):
    assert exclusion([f"/{name}"])(f"/{name}".encode())


def test_an_include_from_the_root_lists_only_the_way():
    included = Inclusion(["{/a/x,/b/{y,z}}/*.nc"])
    folders = [b"/a", b"/b", b"/b/z", b"/c", b"/a/y"]
    assert [each for each in folders if included.covers(each, may_be_folder=True)] == folders[:3]


@pytest.mark.parametrize("name", ["include", "exclude", "inside_texts"])
def test_each_setting_takes_them(name, tmp_path, monkeypatch):
    globs = ["*.{nc,grib2}", "/b"]
    assert setting_text(globs) == "*.{nc,grib2},/b"
    for typed in (globs, "*.{nc,grib2},/b", "*.{nc,grib2}\n/b"):
        assert parse_site_options({name: typed}) == {name: globs}
    (tmp_path / "settings.json").write_text(json.dumps(as_saved({name: "*.{nc,grib2},/b"})))
    assert getattr(Options.named({"home": tmp_path}), name) == globs
    assert Options(home=str(tmp_path)).saved() == {name: "*.{nc,grib2},/b"}
    monkeypatch.setenv(f"FTPCRAWL_{name.upper()}", "{a,b}")
    assert getattr(Options.named({"home": tmp_path}), name) == ["{a,b}"]


def test_names_of_texts():
    names = ["a.LOG", "a.cfg", "a.{log,cfg}", "a.txt"]
    assert list(filter(text_names(["*.{log,cfg}"]).match, names)) == names[:3]


def test_too_many_are_refused_but_open_if_stored():
    assert parse_site_options({"exclude": "{1..999}"})
    for glob in ("{1..1000}", "{1..999999999}", "{a,b}" * 7, "{a," * 2_000 + "}" * 2_000):
        with pytest.raises(UsageError, match="at most 1,000 patterns") as caught:
            parse_site_options({"exclude": glob})
        assert "花括号" in translated("zh", str(caught.value))
        assert exclusion([glob])(f"/{glob}".encode())


def test_a_saved_exclude_from_before_braces_hides_no_less(tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps({"exclude": "/x/{draft,/private,/y}"}))
    excluded = exclusion(Options.named({"home": tmp_path}).exclude)
    assert all(map(excluded, [b"/x/{draft", b"/private", b"/y}", b"/x/draft"]))
