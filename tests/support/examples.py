"""The examples of a page of the docs, aimed at a server of the test's own."""

import re

from tests.support.commands import CHECKOUT


def examples(page, language, site):
    blocks = re.findall(rf"(?s)```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text())
    return [block.replace("ftp.example.org", site) for block in blocks]
