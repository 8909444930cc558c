"""How often `is:sensitive` fires on Debian's paths.

Debian's list has no sizes. So the rules run twice: as if every file were small, and large.
"""

import math
import posixpath
import re
from pathlib import Path

from benchmarks import trees
from benchmarks.figures import Figure
from ftpcrawl.batches import batched
from ftpcrawl.catalog.entries.documents import redescribed
from ftpcrawl.config.categories import Categories
from ftpcrawl.config.sensitive import HARMLESS, read_rules
from ftpcrawl.model.braces import expansions
from ftpcrawl.search import filtering
from ftpcrawl.search.query.sensitive import SensitiveNames

_NO_HOME = Path("/nonexistent")
_SIZES = {"small": 2_000, "large": 5_000_000}
_MOST_PER_MILLION = 100


def _candidates():
    """Return the number of paths, and those that are worth indexing: a superset of the matches."""
    rules = read_rules(_NO_HOME)
    del rules[HARMLESS]
    globs = (rule.partition(" size:")[0] for kind in rules.values() for rule in kind)
    names = {posixpath.basename(each) for glob in globs for each in expansions(glob)}
    pieces = {max(name.lower().split("*"), key=len) for name in names}
    has_piece = re.compile("|".join(map(re.escape, pieces)).encode()).search
    total, paths = 0, set()
    with trees.contents().open("rb") as lines:
        for line in lines:
            total += 1
            path = line.rsplit(None, 1)[0]
            if has_piece(path.rpartition(b"/")[2].lower()):
                paths.add(b"/" + path)
    return total, sorted(paths)


def matches(paths, size):
    """Yield the paths that are sensitive at this size."""
    node, categories = SensitiveNames(_NO_HOME).node, Categories(_NO_HOME)
    for some in batched(paths, filtering.AT_ONCE):
        files = ({"site": "a", "raw_path": path, "type": "file", "size": size} for path in some)
        found = filtering.matches(node, [redescribed(file, None, categories) for file in files])
        yield from (path for path, is_match in zip(some, found, strict=True) if is_match)


def noise(_sample):
    total, paths = _candidates()
    for name, size in _SIZES.items():
        count = sum(1 for _ in matches(paths, size))
        case = f"{count:,} of {total:,} paths, if all files were {name}"
        most = _MOST_PER_MILLION if name == "small" else math.inf  # few .sql files are large
        yield Figure(case, count / total * 1e6, "in a million", high=most)


MEASURED = {"sensitive": noise}
