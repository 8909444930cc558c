"""The table of names that look sensitive: ours, and what the home's own file adds."""

import tomllib
from importlib.resources import files
from pathlib import Path

from ftpcrawl.errors import UsageError

FILE_NAME = "sensitive.toml"
HARMLESS = "harmless"


def read_rules(home: Path) -> dict[str, list[str]]:
    """Return the rules of each kind, and under HARMLESS the exceptions."""
    table: dict[str, list[str]] = tomllib.loads(
        files(__package__).joinpath(FILE_NAME).read_text("utf-8")
    )
    path = home / FILE_NAME
    try:
        own = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return table
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    for kind, rules in own.items():
        if not (isinstance(rules, list) and all(isinstance(rule, str) for rule in rules)):
            raise UsageError(f'In {path}, {kind} must be a list, such as ["*.ovpn", "grades*"].')
        table.setdefault(kind.strip().lower(), []).extend(rule.strip() for rule in rules)
    return table
