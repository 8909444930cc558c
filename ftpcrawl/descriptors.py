"""Crawls, scans and the website each hold more sockets than the usual soft limit of 1,024."""

import resource

_WANTED = 65_536


def raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _WANTED if hard == resource.RLIM_INFINITY else min(hard, _WANTED)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
