"""The substring index beside plocate, on every path in Debian's Contents list.

The entries go to the index directly, as the documents that the catalogue would hold.
"""

import contextlib
import functools
import itertools
import math
import multiprocessing
import pickle
import posixpath
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import tantivy
from xxhash import xxh3_64_intdigest

from benchmarks import clients, trees
from benchmarks.figures import Figure, megabytes
from ftpcrawl.catalog.db.embedded.packages import cached
from ftpcrawl.catalog.entries.documents import Describer
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.entries import Entry
from ftpcrawl.search.advice import advise
from ftpcrawl.search.index import schema
from ftpcrawl.search.index.budget import Budget
from ftpcrawl.search.index.storage import IndexFolder
from ftpcrawl.search.query.ast import SORTS, QueryError
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.language import parse
from ftpcrawl.search.ranking.counting import COUNTED
from ftpcrawl.search.ranking.results import Results, Sort

SITE = "mirror.test"
_PER_CLASS = 50
_CONTEXT = Context({}, Categories(Path("/nonexistent")).names, int(time.time()))
_FILTERED = ("size:>100kb", "modified:2024", "type:documents", "ext:png,html", "path:share/doc")
_COSTLY = """
    e a s . html .htm class lib ation libc python3 doc usr word:usr/share word:.html -e -html zzqx
    *a*b* *e* *.html *htm*tml *.??? e* *e?a* [a-m]*.h *ing*ion* a*/b* a?b?c?d/e s/d
    path:e path:lib path:usr/share /usr/share/doc/
    size:>0 modified:2024 is:file type:documents ext:html,png,gz
"""


def _write_corpus(folder, share):
    """One package in `share`, as batches of documents and as a list of paths for plocate."""
    children = {b"/": {}}
    with trees.contents().open("rb") as lines:
        for line in lines:
            path, package = line.rsplit(None, 1)
            if xxh3_64_intdigest(package) % share == 0:
                parent, name = posixpath.split(b"/" + path)
                about = 16 * 10**8 + xxh3_64_intdigest(package, 1) % (15 * 10**7)
                while name and name not in children.setdefault(parent, {}):
                    children[parent][name] = about
                    (parent, name), about = posixpath.split(parent), None
    categories, chance = Categories(Path("/nonexistent")), random.Random(0)
    with (folder / "documents").open("wb") as documents, (folder / "paths").open("wb") as paths:
        for parent in sorted(children):
            describe, batch = Describer(SITE, parent, None, categories).fields, []
            for name, mtime in sorted(children[parent].items()):
                size = mtime and int(chance.lognormvariate(9, 2))
                entry = Entry(name, "file" if mtime else "dir", size, mtime, mtime and "minute")
                batch.append(describe(entry))
                paths.write(posixpath.join(parent, name) + b"\n")
            pickle.dump((parent, batch), documents)
    build = [
        clients.program("plocate", "sbin/plocate-build"),
        "--plaintext",
        "--require-visibility=no",
    ]
    subprocess.run([*build, folder / "paths", folder / "plocate.db"], check=True)


def corpus(share):
    return cached(f"search-corpus-{share}", lambda folder: apart(_write_corpus, folder, share))


def apart(function, *arguments):
    """In a new process, so that its memory is its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def _batches(source):
    with (source / "documents").open("rb") as documents, contextlib.suppress(EOFError):
        while True:
            yield pickle.load(documents)


def build(source, target, state):
    """Return the seconds taken, less those of reading the corpus, and the peak megabytes."""
    began = time.monotonic()
    for _ in _batches(source):
        pass
    reading, began = time.monotonic() - began, time.monotonic()
    peak = 0
    with IndexFolder(target).writing() as writer:
        for number, (parent, entries) in enumerate(_batches(source)):
            writer.add(SITE, parent, entries, {})
            if number % 200 == 0:
                peak = max(peak, megabytes("self", "RssAnon"))
        writer.commit(state)
    return time.monotonic() - began - reading, peak


def _bare_seconds(source, target):
    """The least that can find a substring: trigrams, shorter grams and the path."""
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("trigrams", tokenizer_name="whitespace")
    builder.add_text_field("short", tokenizer_name="short", index_option="basic")
    builder.add_bytes_field("path", stored=True)
    index = tantivy.Index(builder.build(), str(target))
    schema.register_tokenizers(index)
    writer, began = index.writer(500_000_000, 1), time.monotonic()
    for line in (source / "paths").open("rb"):
        name = line[:-1].rpartition(b"/")[2].decode(errors="replace").lower()
        trigrams = " ".join([name[at : at + 3] for at in range(len(name) - 2)])
        writer.add_document(tantivy.Document(trigrams=trigrams, short=name, path=line))
    writer.commit()
    writer.wait_merging_threads()
    return time.monotonic() - began


@functools.cache
def _plocate_environment():
    """In the C locale it is at its fastest. A search path for its library would slow its start."""
    usr = Path(clients.program("plocate")).parent.parent
    return {"LC_ALL": "C", "LD_PRELOAD": " ".join(map(str, usr.glob("lib/*/liburing.so.?")))}


def plocate(source, terms, *options):
    """Its seconds and its output."""
    command = [
        clients.program("plocate"),
        "-d",
        source / "plocate.db",
        "-bi",
        *options,
        "--",
        *terms,
    ]
    environment, began = _plocate_environment(), time.perf_counter()
    done = subprocess.run(command, capture_output=True, env=environment, check=False)
    seconds = time.perf_counter() - began
    if done.stderr or done.returncode not in (0, 1):  # 1 is also for no match
        raise SystemExit(f"plocate failed on {terms}: {done.stderr.decode()}")
    return seconds, done.stdout


def queries(source, results, seed):
    """Lists of terms by class, cut from names that are drawn at random."""
    chance = random.Random(seed)
    with (source / "paths").open("rb") as lines:
        drawn = [line[:-1].rpartition(b"/")[2] for line in lines if chance.random() < 0.01]
    names = [name.decode().lower() for name in drawn if re.fullmatch(rb"\w[\w.+-]{5,}", name)]
    chance.shuffle(names)

    def cut(name, least, most):
        start = chance.randrange(len(name) - least + 1)
        return name[start : start + chance.randint(least, most)]

    def total(piece):
        return results.count(parse(f'name:"{piece}"', _CONTEXT))

    def several(name):
        words = re.findall("[a-z0-9]{3,}", name)
        return len(words) > 1 and chance.sample(words, min(len(words), chance.randint(2, 3)))

    def glob(name):
        half, at = len(name) // 2, chance.randrange(len(name))
        start, middle, end = (
            name[: chance.randint(3, 6)],
            cut(name, 3, 6),
            name[-chance.randint(3, 6) :],
        )
        two = f"*{cut(name[:half], 3, 5)}*{cut(name[half:], 3, 5)}*"
        one_unknown = f"{name[:at]}?{name[at + 1 :]}"
        shapes = [f"{start}*", f"*{end}", f"{start}*{end}", f"*{middle}*{end}", two, one_unknown]
        return [chance.choice(shapes)]

    common = results.searcher.num_docs // 1_000
    makers = {
        "rare": lambda name: total(piece := cut(name, 6, 16)) <= 100 and [piece],
        "common": lambda name: total(piece := cut(name, 3, 7)) >= common and [piece],
        "short": lambda name: [cut(name, 1, 2)],
        "several terms": several,
        "glob": glob,
    }
    supply = iter(names)
    return {
        kind: list(itertools.islice(filter(None, map(make, supply)), _PER_CLASS))
        for kind, make in makers.items()
    }


def as_query(terms, prefix=""):
    """Terms are bare, as people type them, unless a dash would negate one."""
    return " ".join(f'{prefix}"{t}"' if re.fullmatch("-[^*?]*", t) else prefix + t for t in terms)


def _seconds(results, query, sort="relevance", counted=()):
    def once():
        began = time.perf_counter()
        results.page(parse(query, _CONTEXT), Sort(sort), 0, 20, counted)
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(3))


def plocate_seconds(source, terms):
    return statistics.median(plocate(source, terms, "-c")[0] for _ in range(3))


def _check_count(source, results, terms):
    ours = results.count(node := parse(as_query(terms, "name:"), _CONTEXT))
    theirs = int(plocate(source, terms, "-c")[1])
    if ours != theirs:  # folding finds more in other names
        ours = sum(hit.name.isascii() for hit in results.stream(node, Sort("size")))
        paths = plocate(source, terms)[1].splitlines()
        theirs = sum(path.rpartition(b"/")[2].isascii() for path in paths)
    if ours != theirs:
        raise SystemExit(f"{terms}: the index counts {ours:,} and plocate {theirs:,}.")


def ratio(theirs, ours):
    return statistics.geometric_mean(t / o for t, o in zip(theirs, ours, strict=True))


def spread(case, seconds, most_ms=math.inf):
    p99 = statistics.quantiles(seconds, n=100, method="inclusive")[98]
    yield Figure(f"{case}: p50", statistics.median(seconds) * 1000, "ms")
    yield Figure(f"{case}: p99", p99 * 1000, "ms", high=most_ms)


def time_queries(source, results, seed, has_targets):
    ratios, name_ratios, classes = [], [], queries(source, results, seed)
    for kind, chosen in classes.items():
        for terms in chosen:
            _check_count(source, results, terms)
        theirs = [plocate_seconds(source, terms) for terms in chosen]
        ours = [_seconds(results, as_query(terms)) for terms in chosen]
        ratios.append(ratio(theirs, ours))
        yield from spread(kind, ours)
        yield from spread(f"{kind}, plocate", theirs)
        yield Figure(f"{kind}: ratio", ratios[-1], "x", 2 * has_targets)
        in_names = [_seconds(results, as_query(terms, "name:")) for terms in chosen]
        name_ratios.append(ratio(theirs, in_names))
        yield Figure(f"{kind}, with name: ratio", name_ratios[-1], "x")
    yield Figure("all classes: ratio", statistics.geometric_mean(ratios), "x", 20 * has_targets)
    yield Figure("all classes, with name: ratio", statistics.geometric_mean(name_ratios), "x")
    mixed = [as_query(terms) for chosen in classes.values() for terms in chosen[::2]]
    for condition in _FILTERED:
        times = [_seconds(results, f"{each} {condition}") for each in mixed]
        yield from spread(condition, times, 150 if "path:" in condition else math.inf)
    yield Figure("*htm*tml", _seconds(results, "*htm*tml") * 1000, "ms", high=150)
    for sort in ("name", "size", "date", "type"):
        yield from spread(f"sorted by {sort}", [_seconds(results, each, sort) for each in mixed])
    yield from spread("with counts", [_seconds(results, each, counted=COUNTED) for each in mixed])
    yield from _costliest(results, seed, mixed)


def _costliest(results, seed, usual):
    """Time queries that are made to be slow, as the website would run them for a visitor."""
    chance, stars = random.Random(seed), "/".join("*" * 32)
    terms = [*_COSTLY.split(), f"{stars}e*"]

    def run(query, sort="relevance", offset=0):
        limited = results.within(Budget.of_a_visitor(results.searcher.num_docs))
        began, is_refused = time.perf_counter(), True
        with contextlib.suppress(QueryError):
            if not limited.page(parse(query, _CONTEXT), Sort(sort), offset, 20, COUNTED).total:
                advise(limited, query, _CONTEXT)
            is_refused = False
        return time.perf_counter() - began, is_refused

    def made():
        chosen = chance.choices(terms, k=chance.choice([1, 2, 3, 5, 12, 40]))
        query = chance.choice([" ", " OR "]).join(chosen)[:500]
        return run(query, chance.choice(SORTS), chance.choice([0, 0, 2_000, 30_000, 99_000]))

    runs = [made() for _ in range(1_000)]
    for is_refused, case in ((False, "answered"), (True, "refused")):
        times = [seconds for seconds, each in runs if each == is_refused]
        yield from spread(f"{len(times)} costly queries that were {case}", times)
        yield Figure("the slowest of them", max(times) * 1000, "ms", high=500)
    yield Figure("usual queries that were refused", sum(run(each)[1] for each in usual), "", high=0)


def _measure(sample, share):
    source = corpus(share)
    with tempfile.TemporaryDirectory() as scratch:
        bare = apart(_bare_seconds, source, Path(tempfile.mkdtemp(dir=scratch)))
        seconds, peak = apart(build, source, folder := Path(scratch, "index"), {})
        results = Results(IndexFolder(folder).open().searcher, [], 0)
        entries = results.searcher.num_docs - 1
        yield Figure(f"indexing {entries:,} entries", entries / seconds, "a second")
        yield Figure("its share of a bare tantivy loop's rate", bare / seconds, "")
        yield Figure("its memory, less the mapped index", peak, "MB", high=1000)
        size = IndexFolder(folder).size()
        yield Figure("its disk", size / entries, "bytes an entry", high=200)
        yield from time_queries(source, results, sample.seed, has_targets=share == 1)


def search(sample):
    return _measure(sample, 1)


def tenth(sample):
    return _measure(sample, 10)


ALL = {each.__name__: each for each in (search, tenth)}
