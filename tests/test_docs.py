"""The docs stay true."""

import re
import shlex

import pytest

from ftpcrawl.cli.grammar import PROGRAM
from ftpcrawl.cli.parsing import parse
from ftpcrawl.config.options import FIELDS, PER_SITE
from tests.support.commands import CHECKOUT
from tests.support.reference import reference

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *CHECKOUT.glob("docs/*.md")]
TEXT = "".join(page.read_text() for page in PAGES)


@pytest.mark.parametrize("name", FIELDS)
def test_each_setting_is_documented_with_its_default(name):
    label = f"--{name.replace('_', '-')}" if name in PER_SITE else f"FTPCRAWL_{name.upper()}"
    (default,) = re.findall(rf"^\| `{label}` \| ([^|]*)\|", TEXT, re.MULTILINE)
    value = FIELDS[name].default
    if isinstance(value, bool):
        assert default.strip() == ("yes" if value else "no")
    elif value:
        assert default.strip(" `").replace(",", "") == str(value)


@pytest.mark.parametrize("command", re.findall(r"^ftpcrawl ([^|\n]*)", TEXT, re.MULTILINE))
def test_each_example_is_a_valid_command(command):
    assert parse(PROGRAM, shlex.split(command, comments=True)).function


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_command_reference_is_current():
    assert (CHECKOUT / "docs/commands.md").read_text() == reference(), "run `make docs`"


def test_the_demo(ftpcrawl, catalog):
    shown = ftpcrawl.finish(ftpcrawl.start("python", CHECKOUT / "demo.py")).stdout
    for found in ("/office/Annual_Report2020.pdf", "/数据结构第三章.ppt", "-netinst.iso", "serve"):
        assert found in shown
