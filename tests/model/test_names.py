"""A name reads the same whatever lies beside it, and matches itself in any charset."""

import unicodedata

import pytest

from ftpcrawl.config.textfile import read_text_file
from ftpcrawl.inside.decoding import members_of
from ftpcrawl.model.globs import Exclusion
from ftpcrawl.model.names import CharsetGuess, decode
from ftpcrawl.model.sites.identity import Comparison, Sampled

UNICODE = (
    *("Dvořák à Paris.pdf", "résumé.pdf", "français.txt", "Ștefan.doc", "București", "Ơn đã"),
    *("Müller и Пушкин", "5µm α-hélice", "Қазақ", "шәһәр", "տեսակ.txt", "اردو ہے", "ʃəˈkɑɡoʊ"),
    *(
        "Hawaiʻi",
        "Lǎozǐ",
        "Erdős–Gödel",
        "Şişli à Łódź",
        "йога",
        "Ελλάδα é",
        "30°C ž ñ",
        "Azərbaycan",
    ),
)
GBK_THAT_IS_UTF8_BY_CHANCE = (
    "图片",
    "目录",
    "学习",
    "小说",
    "DVD目录",
    "模式",
    "医学院",
    "专业",
    "試",
)
SHORT = {
    "gbk": "复习 讲义 作业 课件 试卷 答案 笔记 论文 实验 成绩 名单 报告 简历 第1章 C语言 图片 複習",
    "big5": "講義 作業 報告 課程 第一章",
    "cp932": "資料 写真 見積書 レポート まとめ 表 第1回",
    "cp949": "과제 사진 보고서 강의 자료 시험 이력서",
    "cp866": "отчет Лекция фото Договор",
    "cp1251": "отчет Лекция фото Договор ЗАДАЧИ",
    "cp437": "Übung Lösung résumé Größe año café Überblick",
    "cp1252": "Übung Lösung résumé Größe año café été Bogotá",
}


def read(names, hint=None):
    return [member.path for member in members_of([(name, 1, None) for name in names], None, hint)]


@pytest.mark.parametrize("charset", ["gb18030", "big5", "cp932", "cp1251", "cp1252"])
def test_utf8_is_read_as_utf8_on_any_site(charset):
    names = [unicodedata.normalize(form, name) for name in UNICODE for form in ("NFC", "NFD")]
    assert [decode(name.encode(), charset) for name in names] == names


@pytest.mark.parametrize("name", GBK_THAT_IS_UTF8_BY_CHANCE)
def test_gbk_that_is_utf8_by_chance_is_read_as_gbk(name):
    assert name.encode("gbk").decode() != name
    assert decode(name.encode("gbk"), "gb18030") == name


@pytest.mark.parametrize("hint", [None, "windows-1252", "gb18030", "cp1251"])
@pytest.mark.parametrize("charset", SHORT)
def test_a_lone_short_member_is_read_in_its_own_charset(charset, hint):
    names = [f"{word}.doc" for word in SHORT[charset].split()]
    assert [read([name.encode(charset)], hint)[0] for name in names] == names


def test_the_charset_of_the_site_settles_a_close_call():
    raw = "複習.doc".encode("big5")
    assert (read([raw], "big5"), read([raw], "gbk")) == (["複習.doc"], [raw.decode("gbk")])


def test_members_in_several_charsets_each_keep_theirs():
    names = {"复习/讲义.doc": "gbk", "数据结构.ppt": "gbk", "café.txt": "cp1252"}
    names |= {"Dvořák à Paris": "utf-8", "Договор аренды.doc": "cp866"}
    assert read([name.encode(charset) for name, charset in names.items()]) == list(names)


@pytest.mark.parametrize("stray", [b"", b"caf\xe9.txt", b"\xff"])
@pytest.mark.parametrize("charset", ["gbk", "big5", "cp932", "cp949", "cp1251", "cp866"])
def test_a_stray_name_does_not_sway_the_guess_for_a_site(charset, stray):
    names, guess = SHORT[charset].split()[:4], CharsetGuess()
    for name in [stray, *(name.encode(charset) for name in names)]:
        guess.add(name)
    assert [decode(name.encode(charset), guess.charset) for name in names] == names


@pytest.mark.parametrize(
    ("name", "charset"),
    [("Προσωπικά", "cp1253"), ("Личное", "cp866"), ("kişisel", "cp1254"), ("個人", "euc-jp")],
)
def test_a_glob_matches_in_any_charset_that_a_site_may_be_guessed_to_have(name, charset):
    assert Exclusion([f"/{name}"], "auto")(f"/{name}/a".encode(charset))


@pytest.mark.parametrize(
    "lines",
    [
        {"复习.doc\n": "gbk"},
        {"Dvořák à Paris.pdf\n": "utf-8", "数据结构.ppt": "gbk"},
        {"复习.doc\r\n": "utf-16"},
    ],
)
def test_each_line_of_a_list_of_names_is_read_as_a_name_is(lines, tmp_path):
    (tmp_path / "names").write_bytes(b"".join(line.encode(each) for line, each in lines.items()))
    assert list(filter(None, read_text_file(tmp_path / "names").lines)) == list(lines)


def test_a_site_that_converts_its_names_is_still_the_site():
    names, file = ["/数据结构.ppt", "/操作系统.doc", "/复习.doc"], Sampled(False, 9, 0)
    stored, listed = ({name.encode(each): file for name in names} for each in ("gbk", "utf-8"))
    assert Comparison(True, stored, listed).is_recognized()
