"""Run the scenarios in a network namespace of their own, and print a table."""

import argparse
import os
import platform
import subprocess
import sys

from benchmarks import clients, scenarios
from ftpcrawl.catalog.embedded.program import mongod_command
from ftpcrawl.options import Options
from tests.support import servers
from tests.support.trees import on_disk

_MEMORY_MEGABYTES = 250


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(scenarios.ALL)}")
    parser.add_argument("--quick", action="store_true", help="a tenth of the paths")
    parser.add_argument("--seed", type=int, default=2, help="which sample of packages")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(scenarios.ALL):
        parser.error(f"no such scenario: {unknown.pop()}")
    sample = scenarios.Sample(20_000 if arguments.quick else 200_000, arguments.seed)

    if not arguments.isolated:
        # Fetch everything first: the namespace has no way out.
        _ = sample.root, sample.campus, servers.programs()
        _ = clients.program("rclone"), clients.program("lftp"), mongod_command(Options.load())
        as_root = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
        again = [sys.executable, "-m", "benchmarks", "--isolated", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", *as_root, *again])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    types = [kind for kind, _ in on_disk(sample.root).values()]
    version = subprocess.check_output([clients.program("rclone"), "version"], text=True).split()[1]
    print(f"{len(types):,} paths in {types.count('dir'):,} directories; sample {sample.seed}")
    print(f"{os.cpu_count()} {platform.machine()} cores; rclone {version}\n")
    print("| Case | ftpcrawl | Memory | Peer | Its time | Ratio | Target |\n" + "|---" * 7 + "|")
    missed = False
    for name in arguments.only or scenarios.ALL:
        for case, ours, peer, theirs, target in scenarios.ALL[name](sample):
            ratio = theirs.seconds / ours.seconds
            is_met = ratio >= (target or 0) and ours.megabytes < _MEMORY_MEGABYTES
            missed |= not is_met
            goal = f"{target:.2g}{'' if is_met else ' (missed)'}" if target else ""
            cells = [case, f"{ours.seconds:.2f} s", f"{ours.megabytes:.0f} MB", peer]
            cells += [f"{theirs.seconds:.2f} s", f"{ratio:.3g}", goal]
            print("| " + " | ".join(cells) + " |", flush=True)
    # The targets are for the full tree: on a small one, start-up outweighs the listing.
    return int(missed and not arguments.quick)


sys.exit(main())
