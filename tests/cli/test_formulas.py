"""No cell of a CSV is a formula, whatever its reader splits at."""

import csv
import io

from hypothesis import example, given
from hypothesis import strategies as st

from ftpcrawl.rows import RowWriter, undefused

TEXT = st.text("a;,\t\r\n\"' =+-@", max_size=8)


@given(st.lists(st.tuples(TEXT, st.none() | TEXT), max_size=3))
@example([("a;=1+1;b.txt", 'a,;"=1')])
def test_no_reader_finds_a_formula_and_our_own_gets_the_text_back(rows):
    RowWriter(written := io.StringIO(), ["a", "b"], "csv").write(rows)

    def cells(separator):
        table = csv.reader(io.StringIO(written.getvalue(), newline=""), delimiter=separator)
        return [cell for row in table for cell in row]

    for separator in ",;\t":
        assert not [cell for cell in cells(separator) if cell.lstrip().startswith(tuple("=+-@"))]
    assert list(map(undefused, cells(",")[2:])) == [cell or "" for row in rows for cell in row]
