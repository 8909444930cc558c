"""What an operator can change about a site, as either front gives it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ftpcrawl.config.options import PER_SITE, Options, parse_site_options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.globs import anchored
from ftpcrawl.model.names import valid_text
from ftpcrawl.model.sites import editing, schedule
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import Address, Location


def _mirror(text: str) -> str | None:
    if text and not re.fullmatch(r"(?i)https?://[^\s/@?#]+(?:/[^\s?#]*)?", text.strip()):
        raise UsageError("A mirror is the https:// address of the site's root, with no login.")
    return text.strip().rstrip("/") or None


_OF_A_LOGIN = {"password", "account", "ssh_key", "pin", "allow_plaintext", "allow_old_tls"}
_DETAILS: dict[str, Callable[[Any], Any]] = {
    "description": valid_text,
    "interval": schedule.parse_interval,
    "hours": schedule.parse_hours,
    "paused": bool,
    "mirror": _mirror,
}


@dataclass(frozen=True)
class Edit:
    """Whatever it does not name stays as it is."""

    details: Mapping[str, Any] = field(default_factory=dict)  # fields of a site, by name
    options: Mapping[str, Any] = field(default_factory=dict)  # excludes join the site's own
    unset: Collection[str] = ()  # options, or `password`; dropped before the others are set
    starts: Sequence[bytes] = ()
    published: Sequence[bytes] | None = None
    address: Address | None = None  # with a password only if that is to change

    @property
    def changes_login(self) -> bool:
        has_password = bool(self.address and self.address.password)
        return has_password or not _OF_A_LOGIN.isdisjoint([*self.options, *self.unset])

    def with_settings(self, site: Site) -> Site:
        """Return the site with this edit's details and options."""
        settings = {name: v for name, v in site.settings.items() if name not in self.unset}
        globs = anchored(
            [*settings.get("exclude", ()), *self.options.get("exclude", ())], site.starts
        )
        settings |= self.options
        settings.pop("exclude", None)
        if globs:
            settings["exclude"] = globs
        is_wider = Options(**settings).takes_in_more_than(Options(**site.settings))
        site = editing.with_settings(site, settings, is_wider=is_wider)
        return editing.with_details(site, self.details)


def parse_edit(
    details: Mapping[str, Any], options: Mapping[str, Any], unset: Collection[str] = ()
) -> Edit:
    """Check what was typed. Of the `details`, those that are None or unknown are passed over."""
    if unknown := set(unset) - {*PER_SITE, "password"}:
        raise UsageError(f"--unset takes password or a site option, not {unknown.pop()!r}.")
    parsed = {n: parse(details[n]) for n, parse in _DETAILS.items() if details.get(n) is not None}
    return Edit(parsed, parse_site_options(options), unset)


def with_folder(location: Location, starts: Sequence[bytes]) -> list[bytes]:
    """Return the starts of a site whose URL has this path, and that has these starts besides."""
    address, folder = location
    is_only_the_site = folder in (address.base.on_site, address.usual_folder) and bool(starts)
    return list(dict.fromkeys(starts if is_only_the_site else [folder, *starts]))
