"""/healthz and /metrics. Without an operator's login, the metrics tell of no private site."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.jobs import QUEUED, RUNNING
from ftpcrawl.model.sites import schedule
from ftpcrawl.operations.admin import jobs
from ftpcrawl.operations.changes import watches
from ftpcrawl.operations.views.view import View
from ftpcrawl.web.access import Database, view_of

router = APIRouter()

_RESPONSES = Histogram(
    "ftpcrawl_response_seconds", "Time until a response begins", ["route", "status"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5),
)  # fmt: skip


class Timing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                _RESPONSES.labels(route, message["status"]).observe(time.monotonic() - began)
            await send(message)

        await self._app(scope, receive, send_timed)


@router.get("/healthz")
async def health(_: Database) -> dict[str, str]:
    """200 if MongoDB answers, and otherwise 503."""
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """For Prometheus. With an operator's login, by HTTP Basic, it adds private sites and jobs."""
    view = None
    with contextlib.suppress(FtpcrawlError):
        view = await view_of(request)
    own = await asyncio.to_thread(generate_latest, _Catalogue(view))
    # The library's registry adds Python's version and the process's figures.
    rest = generate_latest(REGISTRY if view and view.is_operator else _RESPONSES)
    return Response(own + rest, media_type=CONTENT_TYPE_LATEST)


def _gauge(name: str, about: str, values: float | dict[str, float], label: str = "") -> Metric:
    if not isinstance(values, dict):
        return GaugeMetricFamily(f"ftpcrawl_{name}", about, values)
    gauge = GaugeMetricFamily(f"ftpcrawl_{name}", about, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


class _Catalogue(Collector):
    def __init__(self, view: View | None) -> None:
        self._view = view

    def collect(self) -> Iterator[Metric]:
        view = self._view
        yield _gauge("up", "Whether the database and the index can be read", bool(view))
        if not view:
            return
        totals = [view.totals(site) for site in view.sites]
        states = Counter[str](site.state.name for site in view.sites.values())
        yield _gauge("sites", "Sites", dict(states), "state")
        yield _gauge("files", "Files and links", sum(each.files for each in totals))
        yield _gauge("file_bytes", "Size of the files", sum(each.bytes for each in totals))
        yield _gauge("index_behind", "Whether the index lacks a finished crawl", view.is_behind)
        if view.is_operator:
            with view.catalog.explaining_errors():
                yield from _operations(view)


def _operations(view: View) -> Iterator[Metric]:
    now = view.catalog.server_time()
    queue = Counter[str]({QUEUED: 0, RUNNING: 0})
    queue.update(job.state for job in jobs.summaries(view.catalog))
    yield _gauge("jobs", "The manager's jobs", dict(queue), "state")
    nodes: dict[str, float] = {n.name: not n.error for n in jobs.nodes(view.catalog)}
    yield _gauge("node_up", "Whether a node takes jobs", nodes, "node")
    late = (schedule.overdue_by(site, now).total_seconds() for site in view.sites.values())
    longest = max(late, default=0)
    yield _gauge("overdue_seconds", "How long the most overdue site has waited", longest)
    down = GaugeMetricFamily("ftpcrawl_site_down", "A site that is down", labels=["site", "state"])
    for site in (site for site in view.sites.values() if site.state.is_down):
        down.add_metric([site.id, site.state.name], 1)
    yield down
    failed: dict[str, float] = {w.name: w.all_failures for w in watches.with_health(view.catalog)}
    yield _gauge("watch_failures", "Deliveries that have failed in a row", failed, "watch")
    failing = sum(bool(site.failures) for site in view.sites.values())
    yield _gauge("failing_sites", "Sites whose last crawl failed", failing)
