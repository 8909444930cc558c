"""Save only what was changed in a form, and never undo what someone else has saved meanwhile."""

from collections.abc import Iterable, Mapping, Sequence

from ftpcrawl.errors import UsageError

Texts = Mapping[str, str]


def changed_fields(
    groups: Iterable[Sequence[str]], shown: Texts, current: Texts, typed: Texts
) -> dict[str, str]:
    """`shown` is from when the page was opened. A change to one of a group is a change to all."""
    changed: dict[str, str] = {}
    for group in groups:
        was, now, wanted = ([each.get(n, "") for n in group] for each in (shown, current, typed))
        if wanted != was and now not in (was, wanted):
            raise UsageError(f"{group[0]} has been changed since this page was opened. Reload it.")
        if wanted != was:
            changed |= dict(zip(group, wanted, strict=True))
    return changed
