"""Read what an index file, such as 00INDEX.TXT or FILES.BBS, says of each file beside it.

No standard covers them. All have a name at the start of a line, then perhaps its size and date,
and then words, which may go on in lines that are indented further or begin with a mark.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ftpcrawl.inside import kinds

LONGEST = 1_000  # characters of one description
_LONGEST_LINE = 2_000
_is_index = kinds.text_names(kinds.INDEXES).fullmatch

_BULLET = r"(?:[-*•] +|\d{1,3}(?:[.)] +|、))?"
_ENDING = r"\.(?:\d*[A-Za-z][A-Za-z0-9_]{0,9}|\d{3})"
_SIZE = r"\d[\d,.]*(?: ?(?:[KMG]i?B?|k|bytes))?"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_TIME = r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm]|[ap])?"
_DATE = (
    rf"(?:\d{{1,4}}[-/](?:\d\d?|{_MONTH})[-/]\d{{1,4}}|\d\d\.\d\d\.\d{{2,4}}"
    rf"|{_MONTH} +\d\d?,? +(?:\d{{4}}|{_TIME})|\d\d? {_MONTH} \d{{2,4}})(?: +{_TIME})?"
)
# Each ends in a date or a wide gap, so `1994 tax tables` keeps its number.
_COLUMNS = re.compile(
    rf"(?:[AB] +)?{_SIZE} +(?:{_DATE}|\d{{6}}|\d{{8}})(?: +|$)"  # SimTel and PCBoard
    rf"|(?:{_DATE} +)?{_SIZE}(?:  +|$)"
    rf"|{_DATE}(?: +|$)"
    r"|\[ *\d+\] *"  # a bulletin board's count of downloads
    r"|\w+/\w+ +[\d.]+[KM](?: +\d+)?[ +]"  # Aminet's folder, size and age
)
_SEPARATOR = r"(?: *(?:[:：|]|——) *| +(?:-+|[–—=]|\.{2,}) +|  +| *$)"
_MARK = re.compile(r"[|+>] *")
_FOLDER_HEADING = re.compile(r"(?im)^ *Directory(?: of)?:? +(?=\S{0,255}[/\\<])(\S{1,255}) *\r?$")
_QUOTED = re.compile(rf'{_BULLET}["`]([^"`]+)["`]{_SEPARATOR}')
_PADDED = re.compile(r"([A-Z0-9_$~!#&-]{1,8} +\.?[A-Z][A-Z0-9]{2}) +(?=\d+ +\d\d-)")  # as by DIR
_SET_APART = re.compile(rf"{_BULLET}(?:\./)?((?:[^ ]+ ){{0,12}}?[^ ]+?(?:{_ENDING}|/)){_SEPARATOR}")
_IN_A_COLUMN = re.compile(r"(?:\./)?([^ ]*[^ :：*•-])(?:  +| -+ )(?=[^ ])")
_IN_README = (_QUOTED, _PADDED, _IN_A_COLUMN, _SET_APART)
# In an index one space after a name is enough, since it has few sentences that begin with one.
_IN_INDEX = (
    re.compile(r'"([^"]+)" +'),
    _PADDED,
    re.compile(rf"{_BULLET}(?:\./)?([^ :：|]+{_ENDING})(?:{_SEPARATOR}| )"),
    _IN_A_COLUMN,
    _QUOTED,
    _SET_APART,
    re.compile(rf"{_BULLET}((?:[^ ]+ ){{1,12}}?[^ ]+{_ENDING}) "),
)
_FIRST_WORD = re.compile(r'"([^"]+)" +|([^ ]+) +')


class Described(NamedTuple):
    name: str  # as the text spells it
    description: str
    lines: range  # of the text


def described(text: str, own_name: str, folder_name: str | None = None) -> Iterator[Described]:
    """Yield each name that a file's text describes. It need not be the name of any file.

    A text with a heading for each of several folders gives only those of `folder_name`, if given.
    """
    has_sections = folder_name is not None and len(set(_FOLDER_HEADING.findall(text))) > 1
    patterns, record, is_elsewhere = _ways_to_name(own_name), None, False
    for number, whole in enumerate([*text.splitlines(), ""]):
        line = _cleaned(whole[:_LONGEST_LINE])
        if record and record.takes(line):
            continue
        if record and (words := " ".join(" ".join(record.parts).split())):
            yield Described(record.name, words[:LONGEST], range(record.first, number))
        if has_sections and (heading := _FOLDER_HEADING.match(line)):
            last = re.split(r"[/\\]|(?<=<)|\.(?=[^.]*>$)", heading[1].rstrip("/\\:"))[-1]
            is_elsewhere = last.rstrip(">").casefold() != (folder_name or "").casefold()
        record = None if is_elsewhere else _begun(line, number, patterns)


def is_index(name: str) -> bool:
    return bool(_is_index(name))


@dataclass
class _Record:
    name: str
    first: int  # its line
    indent: int
    parts: list[str] = field(default_factory=list)

    def takes(self, line: str) -> bool:
        """Add the line if it goes on with this description, and return whether it does."""
        words = line.lstrip()
        if mark := _MARK.match(words):
            words = words[mark.end() :]
        elif len(line) - len(words) <= self.indent or not re.search(r"[^\W_]", words):
            return False
        if re.search(r"[^\W_]", words):  # and not the frame of a FILE_ID.DIZ
            self.parts.append(words)
        return True


def _cleaned(line: str) -> str:
    # In descript.ion a program's own data follows ^D, and Total Commander then writes `\n`.
    words, has_data, _ = line.partition("\x04")
    words = words.replace("\\n", " ") if has_data else words
    return words.replace("\t", " " * 8).replace("\u3000", "  ").rstrip()


def _ways_to_name(own_name: str) -> Sequence[re.Pattern[str]]:
    if own_name.lower() == "descript.ion":  # it quotes each name that has a space
        return [_FIRST_WORD]
    return _IN_INDEX if is_index(own_name) else _IN_README


def _begun(line: str, number: int, patterns: Sequence[re.Pattern[str]]) -> _Record | None:
    words = line.lstrip()
    if not (found := next(filter(None, (pattern.match(words) for pattern in patterns)), None)):
        return None
    name, rest = found[found.lastindex or 0], words[found.end() :]
    if found.re is _PADDED:
        name = re.sub(r" +\.?", ".", name)
    if found.re is not _FIRST_WORD and (columns := _COLUMNS.match(rest)):
        rest = rest[columns.end() :]
    return _Record(name, number, len(line) - len(words), [re.sub(r"^[-|] +", "", rest)])
