"""This checkout beside another, which `--against` names, on the cases of other scenarios."""

import shutil
from functools import partial

from benchmarks import clients, fetching, trees
from benchmarks.delay import FAR, delayed_network
from benchmarks.scenarios import MERGING_PORT, NO_STAT, Result, far_sites, far_vsftpd, in_turns
from tests.support.commands import CHECKOUT
from tests.support.servers import FtpServer

_LEAST_RATIO = 1 / 1.05


def _program(checkout):
    return shutil.which("env"), f"PYTHONPATH={checkout}", clients.FTPCRAWL


def _compared(sample, case, run, times):
    """`run` is given a checkout."""
    if not sample.against:
        raise SystemExit("Name the other checkout with --against.")
    ours, theirs = in_turns(partial(run, CHECKOUT), partial(run, sample.against), times=times)
    return Result(case, ours, sample.against.name, theirs, _LEAST_RATIO)


def _list(sites, style, checkout):
    return clients.ftpcrawl(sites, style, _program(checkout))


def _get(copy, checkout, **more):
    def get(url, to):
        return [*_program(checkout), "get", url, "--to", str(to)]

    get.__name__ = checkout.name  # which names its folder
    return copy(get, **more)


def release_loopback(sample):
    with FtpServer("vsftpd", sample.root) as server:
        for style in ("table", "jsonl", "csv"):
            run = partial(_list, {server.url: server.root}, style)
            yield _compared(sample, f"loopback, vsftpd, {style}", run, 7)


def release_vsftpd(sample):
    with delayed_network(0.030), far_vsftpd(sample.root) as server:
        yield _compared(sample, "30 ms, vsftpd", partial(_list, far_sites(server), "table"), 7)


def release_no_stat(sample):
    with delayed_network(0.030, [MERGING_PORT]):
        for case, port in (("no STAT", {}), ("no STAT or pipelining", {"port": MERGING_PORT})):
            with far_vsftpd(sample.root, NO_STAT, **port) as server:
                run = partial(_list, far_sites(server), "table")
                yield _compared(sample, f"30 ms, {case}", run, 1)


def release_get_vsftpd(sample):
    with trees.scratch() as scratch, delayed_network(0.030):
        fetching.write_small_files(sample, root := scratch / "root")
        with far_vsftpd(root) as server:
            url = f"ftp://{FAR}:{server.port}"
            run = partial(_get, partial(fetching.timed_copy, url=url, root=root, scratch=scratch))
            yield _compared(sample, "small files, 30 ms, vsftpd", run, 1)
            yield _compared(sample, "the same, unchanged", partial(run, is_rerun=True), 7)


def release_get_large(sample):
    for case, copy, _, times in fetching.large_files(sample):
        yield _compared(sample, case, partial(_get, copy), max(2 * times, 3))


COMPARED = {
    each.__name__: each
    for each in (
        release_loopback,
        release_vsftpd,
        release_no_stat,
        release_get_vsftpd,
        release_get_large,
    )
}
