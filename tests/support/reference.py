"""Print docs/commands.md from the command line's grammar. `make docs` runs this."""

import argparse

from ftpcrawl.cli.grammar import build_parser

_TOP = """\
# Commands

This page is generated from the program by `make docs`. `ftpcrawl COMMAND --help` says the same.
For completion in bash, save the output of `ftpcrawl completion bash` as
`~/.local/share/bash-completion/completions/ftpcrawl`.
"""


def reference():
    return "\n".join([_TOP, *_sections(build_parser())])


def _sections(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield _section(command)
                yield from _sections(command)


def _section(parser):
    groups = {group.title: group._group_actions for group in parser._action_groups}
    shared = groups.get("site options", [])
    own = [
        action
        for action in parser._actions
        if argparse.SUPPRESS not in (action.help, action.dest, action.default)
        and action not in shared
    ]
    about = parser.description[0].upper() + parser.description[1:] + "."
    about += " It takes the [site options](settings.md#site-options)." * bool(shared)
    rows = [f"| `{_usage(each)}` | {each.help or ''} |" for each in own]
    table = ["| Argument | Meaning |", "|---|---|", *rows, ""] if rows else []
    return "\n".join([f"## {parser.prog}", "", about, "", *table])


def _usage(action):
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    shape = {0: "", "*": "[{}]...", "+": "{}...", "?": "[{}]"}.get(action.nargs, "{}")
    usage = f"{', '.join(action.option_strings)} {shape.format(value)}"
    return usage.strip().replace("|", r"\|")


if __name__ == "__main__":
    print(reference(), end="")
