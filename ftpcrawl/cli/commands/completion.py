"""`ftpcrawl completion`."""

from click.shell_completion import shell_complete

from ftpcrawl.cli.arguments import Arguments
from ftpcrawl.cli.grammar import PROGRAM


def script(arguments: Arguments) -> int:
    return shell_complete(
        PROGRAM, {}, "ftpcrawl", "_FTPCRAWL_COMPLETE", f"{arguments.shell}_source"
    )
