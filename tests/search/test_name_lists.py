"""Reading a list of names from a file."""

import contextlib
import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import parse_url
from ftpcrawl.search.query.namelist import read_names
from ftpcrawl.search.query.tables import column_of

SITES = {"known": parse_url("known").address}
SMITH, JONES = "Smith, J. - Notes.pdf", "Jones, K.; Li, M. - Slides, 2nd ed.ppt"


@pytest.mark.parametrize(
    "data",
    [
        b"SRR1\nSRR2\n",
        b'\xef\xbb\xbfSRR1 \r\n\r\n# note\r\n"SRR2"\r\nSRR1',
        "SRR1\r\nSRR2\r\n".encode("utf-16"),
        b"SRR1, SRR2",
        b"Accession\nSRR1\nSRR2",
        b"My runs\n\nsize;Run;note\n5;SRR1;x\n;;\n6;SRR2;y\n",
        b'run\ttitle\nSRR1\t"5 prime\nSRR2\t3"',
        b"ID,File name\n7,SRR1\n8,SRR2",
        b"study_accession\tsample_accession\trun_accession\nP1\tS1\tSRR1\nP1\tS2\tSRR2",
        # As R writes them, with row names.
        b"size\trun\n1\t5\tSRR1\n2\t6\tSRR2",
        b'"run"\t"size"\n"a"\t"SRR1"\t5\n"b"\t"SRR2"\tNA\n"c"\tNA\t7',
        b'"run" "size"\n"1" "SRR1" 5\n"2" "SRR2" 6',
        b'"run"\n"1" "SRR1"\n"2" "SRR2"',
        b"size\trun\t\n1\t5\tSRR1\t\n2\t6\tSRR2\t\nend",
        b"run\n1\tSRR1\n2\tSRR2",
        b'"","run"\n"1","SRR1"\n"2","SRR2"',
        b"run,size\nSRR1,5,\nSRR2,6,",
        b"run,size\nSRR1,5\nrun,size\nSRR2,6\nTotal,11",
        b"group,run\nA,SRR1\nB,SRR2\nTotal:,2",
        b"SRR1\nSRR2\nTotal: 2",
    ],
)
def test_a_list_of_names_as_people_save_it(data, tmp_path):
    (tmp_path / "list").write_bytes(data)
    assert read_names(tmp_path / "list", None, {}).names == [
        "SRR1",
        "SRR2",
    ]


def test_a_long_list_that_is_ascii_until_its_end(tmp_path):
    names = [*(f"pub/runs/of/this/year/SRR{n}.fastq.gz" for n in range(9_000)), "讲义.ppt"]
    (tmp_path / "list").write_text("\n".join(names), "utf-8")
    assert read_names(tmp_path / "list", None, {}).names == names


@pytest.mark.parametrize(
    ("text", "column", "names"),
    [
        ("a.txt\nSRR1\nfiles\nSRR2", None, ["a.txt", "SRR1", "files", "SRR2"]),
        ("my notes.pdf\nname\nSRR2", None, ["my notes.pdf", "name", "SRR2"]),
        ("Run,File name\nSRR1,a.fq", "file_name", ["a.fq"]),
        ("Title\nRun,File name\nSRR1,a.fq", "1", ["SRR1"]),
        ("My runs\nAccession\nSRR1", "accession", ["SRR1"]),
        ("site map\nfiles\nSRR1", "1", ["site map", "files", "SRR1"]),
        ("SRR1\tx\nSRR2\trun\nSRR3\tx", "1", ["SRR1", "SRR2", "SRR3"]),
        (
            "run\tftp\nSRR1\tftp.example.org/v/a.fq;ftp.example.org/v/b.fq",
            "ftp",
            ["ftp.example.org/v/a.fq", "ftp.example.org/v/b.fq"],
        ),
        ("file,n\nrun.2024.03/out.csv,1", None, ["run.2024.03/out.csv"]),
        ("ftp://me:secret@h/c\nhttps://x.org/d;1", None, ["ftp://me@h/c", "https://x.org/d;1"]),
        ("5,SRR1\n6,SRR2", "2", ["SRR1", "SRR2"]),
        ("# about\n# assembly_accession\tx\nGCF_1\t5", "assembly_accession", ["GCF_1"]),
        (".\n./a.txt\n./sub\n./sub/b.txt\n./empty", None, ["./a.txt", "./sub/b.txt", "./empty"]),
        (f"{SMITH}\n{JONES}", None, [SMITH, JONES]),
        (f"{SMITH}\n{JONES}", "1", [SMITH, JONES]),
        (f"File name\n{SMITH}\n{JONES}", None, [SMITH, JONES]),
        (f'"{SMITH}"\n"a,b"', None, [SMITH, "a,b"]),
        (f"{SMITH}\na.txt\n1,000 ways.pdf", None, [SMITH, "a.txt", "1,000 ways.pdf"]),
        ("Smith,J\nJones,K", "0", ["Smith,J", "Jones,K"]),
        ("Title,URL\nA,ftp://h/a\nB,\n,ftp://h/c", None, ["ftp://h/a", "ftp://h/c"]),
        ("name,url\na,ftp://known/x/a", None, ["ftp://known/x/a"]),
        ("name,url\na,https://doi.org/10.1/a", None, ["a"]),
        ("what\tn\n1\tSRR1\t5\n2\tSRR2\t6", "1", ["SRR1", "SRR2"]),
        ("name\nTotal Recall.mkv\ntotal.txt", None, ["Total Recall.mkv", "total.txt"]),
        ("title,file\nTotal,a.pdf", None, ["a.pdf"]),
    ],
)
def test_no_name_is_lost_and_a_column_can_be_chosen(text, column, names, tmp_path):
    (tmp_path / "list").write_text(text)
    assert read_names(tmp_path / "list", column, SITES).names == names


def test_rows_without_a_name_are_counted(tmp_path):
    (tmp_path / "list").write_text("sample\trun\nA\tSRR1\nB  SRR2\nC\t\n")
    assert read_names(tmp_path / "list", None, {}).remark.endswith(
        "rows with nothing in that column: 2."
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("SRR1,5\nSRR2,6\n", "several columns; say which"),
        ("Run,File name\nSRR1,a.fq\n", "'Run' and 'File name'; say which"),
        ("site map\nfiles\nSRR1", "a name or a heading"),
        ('run,title\nSRR1,"5 prime\nSRR2,b', "unexpected end"),
        ("\n", "no names"),
        (".\n", "no names"),
        ("Title,Where\nA,ftp://h/a\nB,\nC", "several columns; say which"),
        ("SRR1, a.fq\nSRR2, b.fq", "whole lines with --column 0"),
        ("title,file\nA,a.pdf\nB, the sequel,b.pdf", "more cells than there are headings"),
    ],
)
def test_a_list_that_cannot_be_used_is_refused(text, cause, tmp_path):
    (tmp_path / "list").write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_names(tmp_path / "list", None, {})


_PIECES = st.sampled_from([*',;\t" 1', "run", "URL", "a.pdf", "Total", ", "])


@settings(max_examples=500)
@given(
    st.lists(st.lists(_PIECES, min_size=1, max_size=6).map("".join), max_size=5),
    st.sampled_from([None, "0", "00", "1", "2", "run"]),
)
def test_any_table_is_read_or_refused(lines, column):
    with contextlib.suppress(csv.Error):
        cells = column_of(lines, column, bool).cells
        assert len(cells) <= max(len(lines), 6)
