"""Sentences that hold values, and can still be translated."""

from collections.abc import Callable
from typing import Self


class Sentence(str):
    """It is the English text, and it keeps the template and the values that it was made from."""

    template: str
    values: dict[str, object]

    def __new__(cls, template: str, /, **values: object) -> Self:
        sentence = super().__new__(cls, template % values if values else template)
        sentence.template, sentence.values = template, values
        return sentence


def translated(text: object, translate: Callable[[str], str]) -> str:
    """Return a sentence or an error in another language. A value is left as it is, unless it is
    a Sentence too."""
    if isinstance(text, Exception) and len(text.args) == 1:
        text = text.args[0]
    if not (isinstance(text, Sentence) and text.values):
        return translate(str(text))
    values = {
        name: translated(value, translate) if isinstance(value, Sentence | Exception) else value
        for name, value in text.values.items()
    }
    return translate(text.template) % values
