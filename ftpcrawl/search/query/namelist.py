"""A file of names or accessions to search for."""

import csv
import re
from pathlib import Path

from ftpcrawl.config.textfile import read_text_file
from ftpcrawl.errors import UsageError
from ftpcrawl.rows import undefused
from ftpcrawl.search.query.ast import Text
from ftpcrawl.search.query.language import MAX_CHARACTERS, literal

MAX_NAMES = 10_000
_HEADING = re.compile(
    r"(?i)(?:(?:run|sample|file)[ _-]?)?(?:accession|name|id)s?|runs?|files?|acc|文件名|名称|编号"
)
_SEPARATORS = ",;\t"
_ACCESSION = re.compile(r"\S*\d\S*")


def read_names(path: Path) -> list[Text]:
    """Each must match as whole words, so that SRR123456 does not bring SRR1234567."""
    lines = [line.strip(" \r\n\xa0") for line in read_text_file(path).lines]
    lines = [
        line for line in lines if line.strip(_SEPARATORS) and not line.startswith(("# ", "sep="))
    ]
    try:
        names = list(dict.fromkeys(filter(None, map(str.strip, _cells(lines)))))
    except csv.Error as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    if not names:
        raise UsageError(f"{path} has no names.")
    if len(names) > MAX_NAMES or max(map(len, names)) > MAX_CHARACTERS:
        limits = f"{MAX_NAMES:,} names, or one of over {MAX_CHARACTERS} characters"
        raise UsageError(f"{path} has more than {limits}.")
    return [text for name in names if (text := literal("word", name)).folded]


def _cells(lines: list[str]) -> list[str]:
    for index, line in enumerate(lines[:3]):  # a title may come before the heading
        separator = max(_SEPARATORS, key=line.count)
        headings = next(csv.reader([line], delimiter=separator))
        columns = [at for at, heading in enumerate(headings) if _HEADING.fullmatch(heading.strip())]
        if columns and len(headings) == 1:
            return list(map(_unquoted, lines[index + 1 :]))
        if columns:
            rows = csv.reader(lines[index + 1 :], delimiter=separator)
            return [undefused(row[columns[0]]) for row in rows if len(row) > columns[0]]
    lines = list(map(_unquoted, lines))
    if len(lines) == 1:
        cells = re.split(rf"\s*[{_SEPARATORS}]\s*", lines[0])
        return cells if all(map(_ACCESSION.fullmatch, cells)) else lines
    if lines and any(all(separator in line for line in lines) for separator in _SEPARATORS):
        raise csv.Error("it has several columns; head one of them `name` or `accession`")
    return lines


def _unquoted(line: str) -> str:
    line = line.strip(_SEPARATORS + " ")
    return line[1:-1].replace('""', '"') if re.fullmatch('".*"', line) else line
