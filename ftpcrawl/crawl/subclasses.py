"""Read the attributes of a user's subclass of the spider as arguments for its own runs."""

import difflib
import logging
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from ftpcrawl.config.options import PER_SITE, parse_site_options, variable_of
from ftpcrawl.crawl.plan import ARGUMENTS
from ftpcrawl.errors import UsageError

logger = logging.getLogger("ftpcrawl")

_LIKENESS = 0.85  # a letter more or less, or two that are swapped
# A crawl without one of these would store, and perhaps publish, what was meant to be left out.
_NARROWING = ("exclude", "include", "exclude_ranges")


class SubclassArguments(NamedTuple):
    given: dict[str, Any]  # as the spider `ftp` takes them
    own: dict[str, Any]  # parsed site options, which nothing is to save


def arguments_of(
    spider: Spider, base: type[Spider], given: Mapping[str, Any], settings: BaseSettings
) -> SubclassArguments:
    """Return a subclass's arguments. It may have more, which are its own business.

    An exclude in its `custom_settings` is taken out of `settings`, where it would be everyone's.
    """
    values = {name: getattr(spider, name, None) for name in ARGUMENTS}
    values = {name: value for name, value in values.items() if value is not None}
    names = (name for name in dir(spider) if not (hasattr(base, name) or name.startswith("_")))
    _check_spelling(spider, [n for n in names if not callable(getattr(spider, n))], values)
    own = {name: values.pop(name) for name in PER_SITE if name in values and name not in given}
    parsed = parse_site_options(own)
    more_excludes = [getattr(type(spider), "exclude", None)] if "exclude" in given else []
    if settings.getpriority(name := variable_of("exclude")) == SETTINGS_PRIORITIES["spider"]:
        more_excludes.append(settings[name])
        del settings[name]
    for globs in filter(None, more_excludes):
        more = parse_site_options({"exclude": globs})["exclude"]
        parsed["exclude"] = [*parsed.get("exclude", ()), *more]
    return SubclassArguments({"sites": spider.start_urls or None} | values, parsed)


def _check_spelling(spider: Spider, names: Collection[str], used: Collection[str]) -> None:
    unused = [each for each in ARGUMENTS if each not in used]
    for name in (each for each in names if each not in ARGUMENTS):
        for meant in difflib.get_close_matches(name.lower(), unused, 1, _LIKENESS):
            doubt = f"{type(spider).__name__} has `{name}`, which is no argument of ftpcrawl's"
            if meant in _NARROWING:
                raise UsageError(f"{doubt}; write `{meant}`, or give your own another name.")
            logger.warning("%s; was `%s` meant?", doubt, meant)
