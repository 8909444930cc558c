"""`ftpcrawl operators`."""

from ftpcrawl.cli.arguments import NameArguments
from ftpcrawl.cli.parameters import Arguments
from ftpcrawl.cli.terminal import read_password
from ftpcrawl.config.operators import Operators
from ftpcrawl.config.options import Options


def add(arguments: NameArguments) -> None:
    Operators(Options.load()).add(arguments.name, read_password(is_new=True))
    print(f"{arguments.name} can now log in.")


def remove(arguments: NameArguments) -> None:
    Operators(Options.load()).remove(arguments.name)


def list_operators(_: Arguments) -> None:
    for name in Operators(Options.load()).names():
        print(name)
