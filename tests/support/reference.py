"""Print docs/commands.md from the command line's grammar. `make docs` runs this."""

import click

from ftpcrawl.cli.grammar import PROGRAM
from ftpcrawl.cli.parameters import SITE_OPTIONS

_TOP = """\
# Commands

This page is generated from the program by `make docs`. `ftpcrawl COMMAND --help` says the same.
After the command and its action, options and other words may come in any order. An option takes one
value, unless it says that it may repeat. With no action, `sites`, `ranges`, `watch` and `operators`
run `list`, and `db` runs `status`.

For completion in bash, save the output of `ftpcrawl completion bash` as
`~/.local/share/bash-completion/completions/ftpcrawl`. It also has zsh and fish.
"""


def reference():
    return "\n".join([_TOP, *_sections(PROGRAM, PROGRAM.name)])


def _sections(group, path):
    for name, command in group.commands.items():
        yield _section(command, f"{path} {name}")
        if isinstance(command, click.Group):
            yield from _sections(command, f"{path} {name}")


def _section(command, path):
    about = command.help[0].upper() + command.help[1:] + "."
    if SITE_OPTIONS[0] in command.params:
        about += " It takes the [site options](settings.md#site-options)."
    context = click.Context(command)
    records = [
        each.get_help_record(context) if each.help else (each.metavar, "")
        for each in command.params
        if each not in SITE_OPTIONS and not getattr(each, "hidden", False)
    ]
    rows = [
        f"| `{usage}` | {' '.join(meaning.split())} |" for usage, meaning in map(_escaped, records)
    ]
    table = ["| Argument | Meaning |", "|---|---|", *rows, ""] if rows else []
    return "\n".join([f"## {path}", "", about, "", *table])


def _escaped(cells):
    return [cell.replace("|", r"\|") for cell in cells]


if __name__ == "__main__":
    print(reference(), end="")
