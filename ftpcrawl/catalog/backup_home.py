"""The home's part of a backup: its settings, operators, tables, key, and `get`'s ledgers."""

import json
import sqlite3
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import bson
from cryptography.fernet import Fernet

from ftpcrawl.catalog.sites import passwords
from ftpcrawl.config.options import SAVED_SETTINGS, Options, as_read, as_saved, parse_saved
from ftpcrawl.config.privatefile import write_private
from ftpcrawl.errors import UsageError
from ftpcrawl.model.globs import join_globs, split_globs
from ftpcrawl.transfer import ledger_copies

_OPERATORS, _KEY = "operators.json", "key"
_TABLES = ("categories.toml", "sensitive.toml")
_OF_THE_DATABASE = "mongo_"  # these settings say where it is, and so are never carried along


def facts(options: Options) -> dict[str, object]:
    """Return what the manifest says of the home."""
    saved = as_saved(options.saved())
    settings = {name: text for name, text in saved.items() if not name.startswith(_OF_THE_DATABASE)}
    return {"key": passwords.key_of(options).decode(), "settings": settings}


def write_files(home: Path, archive: zipfile.ZipFile) -> list[str]:
    """Add the home's files to a backup. Return a sentence for each that had to be left out."""
    notes = []
    for table in _TABLES:
        if (home / table).exists():
            archive.write(home / table, table)
    try:
        archive.writestr(_OPERATORS, json.dumps(_operators_in(home / _OPERATORS)))
    except (ValueError, TypeError):  # a restore would refuse the whole backup for it
        notes.append(f"{home / _OPERATORS} is damaged, and was left out.")
    for name in ledger_copies.names_in(home):
        try:
            with (
                ledger_copies.reading(home / name) as rows,
                archive.open(name, "w", force_zip64=True) as member,
            ):
                member.writelines(map(bson.encode, filter(ledger_copies.is_sound, rows)))
        except sqlite3.OperationalError as error:  # the fault is not the ledger's
            raise UsageError(f"Cannot copy {home / name}: {error}; look at $TMPDIR.") from None
        except sqlite3.DatabaseError as error:
            notes.append(f"The record {home / name} is damaged ({error}), and was left out.")
    return notes


@dataclass(frozen=True)
class SavedHome:
    """The home that a backup holds."""

    archive: zipfile.ZipFile
    key: str
    settings: dict[str, str]
    operators: dict[str, str]
    tables: dict[str, bytes]  # by the names of their files
    ledgers: list[str]

    @classmethod
    def of(cls, archive: zipfile.ZipFile, key: str, settings: object) -> Self:
        """Raise ValueError, TypeError or BSONError if any of it is damaged."""
        names = archive.namelist()
        ledgers = [name for name in names if name.startswith(f"{ledger_copies.FOLDER}/")]
        home = cls(
            archive,
            key,
            as_read(_texts(settings)),
            _texts(json.loads(archive.read(_OPERATORS))) if _OPERATORS in names else {},
            {table: archive.read(table) for table in _TABLES if table in names},
            [name for name in ledgers if name != f"{ledger_copies.FOLDER}/"],
        )
        home._check()
        return home

    def merged_into(self, options: Options) -> dict[str, bytes]:
        """Return what the home's files must become, by name. Raise UsageError if they disagree."""
        home, files = options.home_folder, dict[str, bytes]()
        if options.key or (home / _KEY).exists():
            passwords.encrypt(options, "")  # it fails now, if that is no key
        else:
            files[_KEY] = self.key.encode()
        if (settings := self._merged_settings(options)) != options.saved():
            files[SAVED_SETTINGS] = json.dumps(as_saved(settings), indent=2).encode()
        if operators := self._merged_operators(home / _OPERATORS):
            files[_OPERATORS] = json.dumps(operators, indent=2).encode()
        for table, content in self.tables.items():
            path = home / table
            if not path.exists():
                files[table] = content
            elif path.read_bytes() != content:
                raise UsageError(f"{path} differs from the backup's; move it away first.")
        for path in (home / name for name in self.ledgers if (home / name).exists()):
            try:
                with ledger_copies.reading(path):
                    pass
            except sqlite3.Error as error:
                raise UsageError(f"Cannot read {path}: {error}; move it away first.") from None
        return files

    def write(self, home: Path, files: Mapping[str, bytes]) -> None:
        """Write what `merged_into` gave, and merge the ledgers. It can be repeated."""
        for name, content in files.items():
            write_private(home / name, content)
        for name in self.ledgers:
            try:
                ledger_copies.merge(home / name, self._rows(name))
            except sqlite3.Error as error:
                raise UsageError(f"Cannot write {home / name}: {error}.") from None

    def _check(self) -> None:
        Fernet(self.key)
        if any(name.startswith(_OF_THE_DATABASE) for name in self.settings):
            raise ValueError("it names a database")
        try:
            parse_saved(self.settings)
        except UsageError as error:
            raise ValueError(error) from None
        for name in self.ledgers:
            is_sound = all(map(ledger_copies.is_sound, self._rows(name)))
            if not (ledger_copies.is_ledger(name) and is_sound):
                raise ValueError("it leads outside a folder")

    def _rows(self, name: str) -> Iterator[ledger_copies.Row]:
        with self.archive.open(name) as file:
            yield from bson.decode_file_iter(file)

    def _merged_settings(self, options: Options) -> dict[str, str]:
        """Excludes add up, as they do everywhere. Any other setting must have one value."""
        own = options.saved()
        here, there = parse_saved(own), parse_saved(self.settings)
        differing = [n for n in here if n != "exclude" and there.get(n, here[n]) != here[n]]
        if differing:  # a value may hold a password, so none is shown
            raise UsageError(
                f"{options.home_folder / SAVED_SETTINGS} has another value of "
                f"{', '.join(differing)} than the backup; take that out of it first."
            )
        merged = self.settings | own
        if "exclude" in here and "exclude" in there:
            globs = [*split_globs(own["exclude"]), *split_globs(self.settings["exclude"])]
            merged["exclude"] = join_globs(list(dict.fromkeys(globs)))
        return merged

    def _merged_operators(self, path: Path) -> dict[str, str] | None:
        """Return None if the backup adds none."""
        try:
            own = _operators_in(path)
        except (ValueError, TypeError):
            raise UsageError(f"{path} is damaged; move it away first.") from None
        if differing := [name for name in own if self.operators.get(name, own[name]) != own[name]]:
            raise UsageError(
                f"This home has another login of {', '.join(differing)} than the backup; remove it "
                "first, with `ftpcrawl operators remove`."
            )
        return own | self.operators if self.operators.keys() - own.keys() else None


def _operators_in(path: Path) -> dict[str, str]:
    return _texts(json.loads(path.read_bytes())) if path.exists() else {}


def _texts(parsed: object) -> dict[str, str]:
    if not isinstance(parsed, dict):
        raise TypeError("it is no JSON object")
    return {name: str(text) for name, text in parsed.items()}
