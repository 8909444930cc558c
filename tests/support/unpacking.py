"""Other people's programs, for what a visitor downloads. A test is skipped if one is missing."""

import shutil
import subprocess

import pytest

_JAVA = """
import java.io.*;
import java.util.zip.*;

class Unpack {
    public static void main(String[] arguments) throws IOException {
        var zip = new ZipInputStream(new BufferedInputStream(new FileInputStream(arguments[0])));
        var output = new PrintStream(System.out, true, "UTF-8");
        for (ZipEntry entry; (entry = zip.getNextEntry()) != null; ) {
            output.println(zip.transferTo(OutputStream.nullOutputStream()) + " " + entry.getName());
        }
    }
}
"""


def run(program, *arguments, **options):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.run([program, *arguments], capture_output=True, check=False, **options)


def sizes_by_java(path):
    """Return the size of each member, as ZipInputStream reads them: in order, with no table."""
    (source := path.with_name("Unpack.java")).write_text(_JAVA)
    done = run("java", source, path, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    lines = (line.split(" ", 1) for line in done.stdout.splitlines())
    return {name: int(size) for size, name in lines}


def by_wget(urls, folder):
    """Return the files that `wget -i` saves of a list, which must give it no trouble."""
    folder.mkdir()
    done = run("wget", "--no-proxy", "--no-config", "--tries=1", "-i-", input=urls, cwd=folder)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return {path.name.partition("?q=")[0]: path.read_bytes() for path in folder.iterdir()}
