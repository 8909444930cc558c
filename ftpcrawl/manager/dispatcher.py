"""One round of the manager: judge the running jobs, queue what is due, and start what fits."""

import contextlib
import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.jobs import crawls, job_queue
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.manager import planner
from ftpcrawl.manager.nodes import LocalNode, Node, NodeError, Runs, nodes_of
from ftpcrawl.model.clock import has_passed
from ftpcrawl.model.durations import HOUR
from ftpcrawl.model.jobs import QUEUED, RUNNING, Job, RunReport
from ftpcrawl.model.sites import schedule
from ftpcrawl.model.sites.site import FAILED, INCOMPLETE, Site
from ftpcrawl.operations.changes import watches
from ftpcrawl.operations.sites import deletion
from ftpcrawl.processes import Process, spawn

logger = logging.getLogger("ftpcrawl")

_SENDING = timedelta(seconds=20)  # until a node must know of a job that any manager has sent
_LONGEST_START = timedelta(minutes=10)
_FULL_AFTER = timedelta(seconds=15)  # a node whose job is still pending has fewer places
_NODE_REST = timedelta(seconds=30)  # after it failed
_LONGEST_RETRY_SECONDS = HOUR
_PURGE_REST = timedelta(seconds=30)  # between tries at what nobody is deleting


class Dispatcher:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._nodes: dict[str, Node] = {}
        self.take_settings()
        self._resting: dict[str, datetime] = {}
        self._loads: dict[str, Runs] = {}  # of the nodes that answer
        self._sent: set[str] = set()  # runs that a node has confirmed to this manager
        self._checking: Process | None = None
        self._delivering: dict[str, Process] = {}  # by the name of its log
        self._purged: datetime | None = None
        self._watching_since: datetime | None = None

    def take_settings(self) -> None:
        """Use the catalogue's options from now on. A node that stays goes on with its jobs."""
        self._lease = timedelta(seconds=self._catalog.options.lease_seconds)
        old = self._nodes
        self._nodes = {node.name: node for node in nodes_of(self._catalog.options)}
        for name, node in old.items():
            if isinstance(node, LocalNode) and name in self._nodes:
                node.options = self._catalog.options
                self._nodes[name] = node
            else:
                node.close()

    def run(self) -> None:
        catalog = self._catalog
        watching_since = self._watching_since
        self._watching_since = None  # until this round has succeeded
        self._now = catalog.server_time()
        watching_since = watching_since or self._now
        # While the database was away no crawl could show that it was alive, so each gets time.
        self._is_patient = self._now - watching_since < self._lease
        # In this order: a run that its node no longer has will have closed its record by then.
        running = [job for job in job_queue.all_jobs(catalog) if job.state == RUNNING]
        self._ask_nodes()
        reports = crawls.reports(catalog, (job.run for job in running))
        sites = self._sites()
        for job in running:
            self._judge(job, reports.get(job.run), sites.get(job.site or ""))
        self._sent &= {job.run for job in running}
        planner.queue_what_is_due(catalog, sites.values(), job_queue.all_jobs(catalog), self._now)
        self._dispatch(job_queue.all_jobs(catalog))
        self._check(sites)
        self._purge()
        self._deliver(sites)
        self._watching_since = watching_since

    def close(self) -> None:
        for node in self._nodes.values():
            node.close()
        if self._checking:
            self._checking.kill()
        for process in self._delivering.values():
            process.terminate()

    def _sites(self) -> dict[str, Site]:
        return {site.id: site for site in repository.all_sites(self._catalog)}

    def _ask_nodes(self) -> None:
        def ask(node: Node) -> Runs | NodeError:
            try:
                return node.load()
            except NodeError as error:
                return error

        awake = [n for n in self._nodes.values() if n.name in self._loads or not self._rests(n)]
        with ThreadPoolExecutor(32) as pool:
            answers = list(pool.map(ask, awake))
        self._loads = {}
        for node, answer in zip(awake, answers, strict=True):
            if isinstance(answer, NodeError):
                self._rest(node, str(answer))
                continue
            self._loads[node.name] = answer
            jobs = len(answer.running) + len(answer.pending)
            is_well = not self._rests(node)
            job_queue.record_load(self._catalog, node.name, jobs, node.places, is_well=is_well)

    def _rests(self, node: Node) -> bool:
        return self._resting.get(node.name, self._now) > self._now

    def _rest(self, node: Node, cause: str) -> None:
        logger.warning("Node %s gets no jobs for now: %s.", node.name, cause)
        self._resting[node.name] = self._now + min(_NODE_REST, self._lease)
        job_queue.record_failure(self._catalog, node.name, node.places, cause)

    def _judge(self, job: Job, report: RunReport | None, site: Site | None) -> None:
        """Judge a job by its own report, since scrapyd calls a crash "finished"."""
        load, age = self._loads.get(job.node), self._now - job.sent
        is_known = job.run in self._sent or age > _SENDING
        has_ended = bool(load and is_known and job.run not in load.running | load.pending)
        if not report:
            if has_ended:
                self._retry(job, "it ended before it reached the database; see the node's log")
            elif age > (_LONGEST_START if load else max(self._lease, _SENDING)):
                self._retry(job, "its node did not start it")
        elif report.status != RUNNING:
            self._settle(job, report)
        elif has_ended or (not self._is_patient and self._now - report.heartbeat > self._lease):
            cause = "its process died" if has_ended else "it went silent"
            crawls.ask_to_stop(self._catalog, report.crawl, failure=cause)
            self._retry(job, cause, is_nodes_fault=not has_ended)
        elif site and not self._may_run(job, site):
            crawls.ask_to_stop(self._catalog, report.crawl)

    def _settle(self, job: Job, report: RunReport) -> None:
        # The site's own record has such a failure, and its schedule says when to try again.
        is_up_to_site = FAILED in report.results or INCOMPLETE in report.results
        if report.status == crawls.INTERRUPTED:
            job_queue.requeue(self._catalog, job, self._now, None)
        elif report.status == crawls.FINISHED or is_up_to_site:
            logger.info("Job %s: %s.", job.id, (report.error or report.status).rstrip("."))
            job_queue.finish(self._catalog, job)
        else:
            self._retry(job, report.error or "it failed", is_nodes_fault=False)

    def _retry(self, job: Job, cause: str, *, is_nodes_fault: bool = True) -> None:
        cause = cause.rstrip(".")
        logger.warning("Job %s on %s will be run again: %s.", job.id, job.node, cause)
        wait = timedelta(seconds=min(2 ** min(job.tries, 20) - 1, _LONGEST_RETRY_SECONDS))
        job_queue.requeue(self._catalog, job, self._now + wait, cause)
        node = self._nodes.get(job.node)
        if node and node.name in self._loads:
            with contextlib.suppress(NodeError):
                node.cancel(job.run)
            if is_nodes_fault:
                self._rest(node, f"a job failed there ({cause})")

    def _may_run(self, job: Job, site: Site) -> bool:
        return job.is_asked or schedule.is_allowed(site, self._now)

    def _dispatch(self, everything: list[Job]) -> None:
        catalog = self._catalog
        waiting = [job for job in everything if job.state == QUEUED]
        if not waiting:
            return
        running = [job for job in everything if job.state == RUNNING]
        # Read after the jobs, so that a crawl which another manager has just settled is seen.
        sites = self._sites()
        due = planner.due_sites(catalog, sites.values(), self._now)
        taken = self._places_taken(running)
        scanning = {job.node for job in running if job.scan}
        for job in sorted(waiting, key=lambda job: not job.is_asked):
            site = sites.get(job.site or "")
            is_wanted = job.is_asked or job.has_run or job.site in due
            if job.site and not (site and site.starts and is_wanted):
                job_queue.finish(catalog, job)
                continue
            if job.not_before and job.not_before > self._now:
                continue
            if site and (is_leased(site, self._now) or not self._may_run(job, site)):
                continue
            node = self._node_for(job, taken, scanning)
            if not node:
                continue
            if self._start(job, node):
                taken[node.name] += 1
            else:
                del taken[node.name]
            if job.scan:
                scanning.add(node.name)

    def _node_for(self, job: Job, taken: Counter[str], scanning: set[str]) -> Node | None:
        """Return the emptiest node with a place, preferring any to the one that last had it."""
        free = [self._nodes[name] for name in taken if taken[name] < self._nodes[name].places]
        if job.scan:  # a node scans one slice at a time, so that its rate of probes holds
            free = [node for node in free if node.name not in scanning]
        return min(free, key=lambda n: (n.name == job.node, taken[n.name] / n.places), default=None)

    def _places_taken(self, running: list[Job]) -> Counter[str]:
        """Return how many places are taken on each node that can be given a job."""
        taken = Counter[str]()
        for name, load in self._loads.items():
            own = {job.run: job.sent for job in running if job.node == name}
            is_full = any(self._now - own.get(run, self._now) > _FULL_AFTER for run in load.pending)
            if not (is_full or self._rests(self._nodes[name])):
                taken[name] = len(load.running | load.pending | set(own))
        return taken

    def _start(self, job: Job, node: Node) -> bool:
        """Send the job, and return whether the node is fit for more."""
        arguments = {"_catalogue": self._catalog.catalogue_id()}
        if job.site:
            arguments["registered"] = job.site
        if job.scan:
            arguments |= {"ranges": job.scan.addresses, "ports": str(job.scan.port)}
            arguments["_hand_over"] = "saved" if job.scan.is_saved else "once"
        assigned = job_queue.assign(self._catalog, job, node.name)
        if not assigned:
            return True
        try:
            node.start(assigned.run, f"scan {job.scan.range}" if job.scan else job.id, arguments)
        except NodeError as error:
            self._rest(node, str(error))
            job_queue.requeue(self._catalog, assigned, self._now, f"{node.name}: {error}")
            return False
        self._sent.add(assigned.run)
        logger.info("Job %s: started on %s.", job.id, node.name)
        return True

    def _check(self, sites: dict[str, Site]) -> None:
        if self._checking and self._checking.poll() is None:
            return
        if mine := planner.claim_checks(self._catalog, sites.values(), self._now):
            self._checking = spawn(self._catalog.options, "checks", "sites", "check", "--", *mine)

    def _deliver(self, sites: dict[str, Site]) -> None:
        """Messages and downloads each have a process, so that neither waits for the other."""
        due = watches.due(self._catalog, list(sites.values()), self._now)
        for log, fetches in (("watches", False), ("watch-downloads", True)):
            running = self._delivering.get(log)
            names = [watch.name for watch in due if bool(watch.folder) == fetches]
            if names and not (running and running.poll() is None):
                self._delivering[log] = spawn(self._catalog.options, log, "watch", "run", *names)

    def _purge(self) -> None:
        has_rested = has_passed(_PURGE_REST, self._purged, self._now)
        if has_rested and deletion.is_neglected(self._catalog):
            self._purged = self._now
            deletion.in_background(self._catalog)
