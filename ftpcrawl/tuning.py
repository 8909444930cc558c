"""Fit the process to its work."""

import gc
import resource
import sys

_WANTED = 65_536


def raise_descriptor_limit() -> None:
    """Crawls, scans and the website each hold more sockets than the usual soft limit of 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _WANTED if hard == resource.RLIM_INFINITY else min(hard, _WANTED)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


def prepare_for_crawling() -> None:
    raise_descriptor_limit()
    collect_garbage_seldom()


def collect_garbage_seldom() -> None:
    """Entries are millions of small objects without cycles. Collecting them is wasted work."""
    gc.freeze()
    gc.set_threshold(100_000, 5, 5)


def do_without_ocsp() -> None:
    """Spare pymongo its import of pyOpenSSL and requests, which is a quarter of a short command.

    It takes them for optional, and uses them only to check whether a certificate was revoked.
    """
    sys.modules.setdefault("pymongo.pyopenssl_context", None)  # type: ignore[arg-type]
