"""Read a time that a person has given."""

from datetime import UTC, date, datetime, timedelta

from ftpcrawl.model.clock import now
from ftpcrawl.model.durations import seconds_in
from ftpcrawl.search.query.ast import QueryError

When = date | str | None


def time_of(given: When) -> datetime | None:
    """Read a time, or an age. One without a zone is in UTC."""
    if given is None:
        return None
    try:
        if (age := seconds_in(str(given))) is not None:
            return now() - timedelta(seconds=age)
        at = datetime.fromisoformat(str(given).strip().upper())
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise QueryError(f"A time must be like 7d, 12h or 2026-03-01, not {given!r}.") from None
