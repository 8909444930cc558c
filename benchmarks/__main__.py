"""Run the scenarios in a network namespace of their own, and print a table."""

import argparse
import math
import os
import platform
import subprocess
import sys
from pathlib import Path

from benchmarks import (
    clients,
    endurance,
    fetching,
    fleet,
    growth,
    history,
    inside,
    library,
    release,
    scenarios,
    search,
    sensitive,
    sftp,
    trees,
    web,
    website,
)
from ftpcrawl.catalog.db.embedded.program import mongod_command
from ftpcrawl.config.options import Options
from tests.support import servers, web_servers
from tests.support.trees import on_disk

_MEMORY_MEGABYTES = 250
_MEASURED = endurance.ALL | search.ALL | website.ALL | fleet.ALL | growth.ALL
_MEASURED |= fetching.MEASURED | library.MEASURED | inside.ALL
_COMPARED = scenarios.ALL | fetching.COMPARED | library.COMPARED | release.COMPARED
_MEASURED |= web.MEASURED
_COMPARED |= web.COMPARED
_COMPARED |= sftp.COMPARED
_MEASURED |= history.MEASURED
_COMPARED |= history.COMPARED
_MEASURED |= sensitive.MEASURED
_NAMES = [*_COMPARED, *_MEASURED]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(_NAMES)}")
    parser.add_argument("--quick", action="store_true", help="a tenth of the paths")
    parser.add_argument("--seed", type=int, default=2, help="which sample of packages")
    parser.add_argument("--against", type=Path, help="a checkout, for the release_ scenarios")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(_NAMES):
        parser.error(f"no such scenario: {unknown.pop()}")
    sample = scenarios.Sample(
        20_000 if arguments.quick else 200_000,
        arguments.seed,
        arguments.against and arguments.against.resolve(),
    )

    if not arguments.isolated:
        # Fetch everything first: the namespace has no way out.
        _ = sample.root, sample.campus, trees.contents(), servers.programs()
        _ = clients.program("rclone"), clients.program("lftp"), mongod_command(Options.load())
        _ = clients.program("plocate"), clients.program("curl"), inside.jars(), inside.genisoimage()
        _ = web_servers.programs(), trees.tree(web.SMALL_TREE, sample.seed)
        _ = sftp.openssh()
        as_root = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
        again = [sys.executable, "-m", "benchmarks", "--isolated", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", "--mount", *as_root, *again])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    types = [kind for kind, _ in on_disk(sample.root).values()]
    version = subprocess.check_output([clients.program("rclone"), "version"], text=True).split()[1]
    print(f"{len(types):,} paths in {types.count('dir'):,} directories; sample {sample.seed}")
    print(f"{os.cpu_count()} {platform.machine()} cores; rclone {version}")
    names = arguments.only or [name for name in _NAMES if name not in release.COMPARED]
    missed = _compare([_COMPARED[name] for name in names if name in _COMPARED], sample)
    missed |= _endure([_MEASURED[name] for name in names if name in _MEASURED], sample)
    # The targets are for the full tree: on a small one, start-up outweighs the listing.
    return int(missed and not arguments.quick)


def _compare(chosen, sample):
    if chosen:
        _print_heading("Case", "ftpcrawl", "Memory", "Peer", "Its time", "Ratio", "Target")
    missed = False
    for case, ours, peer, theirs, target in (row for each in chosen for row in each(sample)):
        ratio = theirs.seconds / ours.seconds
        is_met = ratio >= (target or 0) and ours.megabytes < _MEMORY_MEGABYTES
        missed |= not is_met
        goal = f"{target:.3g}{'' if is_met else ' (missed)'}" if target else ""
        cells = [case, f"{ours.seconds:.2f} s", f"{ours.megabytes:.0f} MB", peer]
        _print_row(*cells, f"{theirs.seconds:.2f} s", f"{ratio:.3g}", goal)
    return missed


def _endure(chosen, sample):
    if chosen:
        _print_heading("Case", "Measured", "Limit")
    missed = False
    for case, value, unit, low, high in (row for each in chosen for row in each(sample)):
        is_met = low <= value <= high
        missed |= not is_met
        limit = f"{low:g} to {high:.4g}" if math.isfinite(high) else f"{low:g} or more" * bool(low)
        shown = f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
        _print_row(case, f"{shown} {unit}", limit + " (missed)" * (not is_met))
    return missed


def _print_heading(*cells):
    print()
    _print_row(*cells)
    _print_row(*["---"] * len(cells))


def _print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
