"""`python -m ftpcrawl`, by which one of its processes starts another."""

from ftpcrawl.cli.main import run

run()
