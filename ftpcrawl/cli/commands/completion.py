"""`ftpcrawl completion`."""

from click.shell_completion import shell_complete

from ftpcrawl.cli.arguments import CompletionArguments
from ftpcrawl.cli.grammar import PROGRAM


def script(arguments: CompletionArguments) -> int:
    return shell_complete(
        PROGRAM, {}, "ftpcrawl", "_FTPCRAWL_COMPLETE", f"{arguments.shell}_source"
    )
