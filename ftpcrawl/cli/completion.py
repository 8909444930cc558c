"""`ftpcrawl completion`."""

import argparse

import shtab

from ftpcrawl.cli.grammar import build_parser


def script(arguments: argparse.Namespace) -> None:
    print(shtab.complete(build_parser(), arguments.shell))
