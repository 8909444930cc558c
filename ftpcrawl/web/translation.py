"""Translate the interface, and the sentences that the rest of the program has made.

Those arrive finished, with their values in them, and some were stored long before a page shows
them. So a sentence is matched against the catalogue's templates, and its values are put into the
translation of the one that fits. A value named `cause` is a sentence too.
"""

import functools
import io
import re
from importlib.resources import files

from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.support import NullTranslations, Translations

ENGLISH, CHINESE = "en", "zh"
_PLACEHOLDER = re.compile(r"%\((\w+)\)s")


@functools.cache
def _catalogue(language: str) -> Catalog:
    with files(__package__).joinpath(f"{language}.po").open("rb") as source:
        return read_po(source)


@functools.cache
def translations(language: str) -> NullTranslations:
    if language == ENGLISH:
        return NullTranslations()
    compiled = io.BytesIO()
    write_mo(compiled, _catalogue(language))
    return Translations(io.BytesIO(compiled.getvalue()))


def translated(language: str, sentence: str) -> str:
    """Return it as it is if no template fits."""
    gettext = translations(language).gettext
    if language == ENGLISH or not sentence or sentence in _catalogue(language):
        return gettext(sentence) if sentence else ""
    for pattern, template in _templates(language):
        if found := pattern.fullmatch(sentence):
            values = found.groupdict()
            if "cause" in values:
                values["cause"] = translated(language, values["cause"])
            return gettext(template) % values
    return sentence


@functools.cache
def _templates(language: str) -> list[tuple[re.Pattern[str], str]]:
    """Those with the most words of their own come first."""
    texts = [message.id for message in _catalogue(language) if isinstance(message.id, str)]
    templates = sorted(filter(_PLACEHOLDER.search, texts), key=_specificity, reverse=True)
    return [(_pattern_of(template), template) for template in templates]


def _specificity(template: str) -> int:
    return len(_PLACEHOLDER.sub("", template))


def _pattern_of(template: str) -> re.Pattern[str]:
    """Each value but the last ends where it first can, so that no sentence makes it slow."""
    start, *rest = _PLACEHOLDER.split(template)
    groups = [
        f"(?P<{name}>.*?){re.escape(after)}"
        for name, after in zip(rest[::2], rest[1::2], strict=True)
    ]
    atomic = "".join(f"(?>{group})" for group in groups[:-1])
    return re.compile(re.escape(start) + atomic + groups[-1], re.DOTALL)
