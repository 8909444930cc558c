"""The manager's records: its jobs, their runs, its nodes and the saved ranges."""

from dataclasses import dataclass
from datetime import datetime
from typing import Final, Literal

from ftpcrawl.model.sites.site import Result

JobState = Literal["queued", "running"]
RunStatus = Literal["running", "finished", "failed", "interrupted"]
QUEUED: Final = "queued"
RUNNING: Final = "running"


@dataclass(frozen=True)
class Slice:
    """The part of a range that one job scans."""

    range: str
    addresses: str
    port: int
    is_saved: bool  # the range is saved, and is not being scanned only once


@dataclass(frozen=True)
class Job:
    """Either the crawl of a `site` or the `scan` of a slice, waiting or running."""

    id: str
    state: JobState
    site: str | None
    scan: Slice | None
    queued: datetime
    is_asked: bool  # by the operator, so it ignores the schedule
    has_run: bool
    tries: int  # that have failed
    error: str | None  # of the last try
    not_before: datetime | None
    run: str  # the id of its run; empty while it waits
    node: str  # that it was last sent to; empty if none
    sent: datetime  # to that node; until then, when it was queued


@dataclass(frozen=True)
class RunReport:
    """What a job's process has recorded of its own run."""

    crawl: object  # the id of the record
    status: RunStatus
    heartbeat: datetime
    error: str | None
    results: list[Result]  # of its sites


@dataclass(frozen=True)
class NodeReport:
    """What a manager found when it last asked a node."""

    name: str
    jobs: int
    places: int
    error: str | None


@dataclass(frozen=True)
class SavedRange:
    text: str
    ports: list[int]
    exclude_ranges: list[str]
    scanned: datetime | None  # when its scan was last queued, or refused
    error: str | None  # why it was refused
