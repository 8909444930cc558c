"""Give each wanted file a local name of its own, which it keeps from one run to the next."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ftpcrawl.model.local_names import caseless, local_path, marked
from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.ledger import Ledger
from ftpcrawl.transfer.renaming import follow_readings
from ftpcrawl.transfer.wanted import Wanted, WantedFiles, split_source

_TAKEN = "another file has its name here"


def name_all(
    wanted: WantedFiles,
    charsets: Mapping[str, str | None],
    destination: Destination,
    ledger: Ledger,
) -> None:
    wanted.rename(lambda site, local: local_path(local, charsets[site]))
    for source in ledger.sources_with_marks():
        if file := wanted.at(*split_source(source)):
            copies = ledger.copies_of(source)
            if file.local not in copies and (local := marked(file.local, source)) in copies:
                file.local = local
                wanted.save([file])
    for rivals in _groups(wanted, destination):
        owners = {record.source for file in rivals if (record := ledger.record(file.local))}
        keeper = next((file for file in rivals if file.source in owners), rivals[0])
        for file in rivals:
            if file is not keeper:
                file.local, file.reason = marked(file.local, file.source), _TAKEN
        wanted.save(rivals)
    follow_readings(wanted, destination, ledger)


def _groups(wanted: WantedFiles, destination: Destination) -> Iterator[list[Wanted]]:
    """Yield each group of files that would be one file on this disk."""
    ignores_case = functools.cache(destination.ignores_case)
    for alike in wanted.rivals(caseless):
        by_name: dict[bytes, list[Wanted]] = defaultdict(list)
        for file in alike:
            by_name[file.local].append(file)
        if len(by_name) > 1 and ignores_case():
            yield alike
        else:
            yield from (group for group in by_name.values() if len(group) > 1)
