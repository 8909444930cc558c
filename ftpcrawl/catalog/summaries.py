"""Sites and jobs as the command line and the API show them, with no secret."""

from ftpcrawl.catalog import registry, schedule
from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.model.names import decode

JOB_FIELDS = ("job", "state", "node", "queued", "tries", "error")


def of_site(record: Document) -> Document:
    last_crawl, totals = record.get("last_crawl", {}), record.get("totals", {})
    return {
        "site": record["_id"],
        "description": record["description"],
        "state": record["state"],
        "discovered": record.get("discovered", False),
        "last_seen": record.get("last_seen"),
        "starts": [decode(start, record.get("charset")) for start in registry.starts_of(record)],
        "password": "stored" if "password" in record else None,
        "published": [decode(p, record.get("charset")) for p in registry.published_of(record)],
        "mirror": record.get("mirror"),
        "interval": schedule.interval_text(record.get("interval")),
        "hours": record.get("hours"),
        "paused": record.get("paused", False),
        "next_crawl": schedule.next_crawl(record),
        "settings": record.get("settings", {}),
        "abilities": record.get("abilities", {}),
        "charset": record.get("charset"),
        **{name: totals.get(name, 0) for name in ("files", "directories", "bytes")},
        "last_crawl": last_crawl.get("ended"),
        "result": last_crawl.get("result"),
        "error": last_crawl.get("error"),
    }


def of_job(job: Document) -> Document:
    return {name: job.get(name) for name in JOB_FIELDS} | {"job": job["_id"]}
