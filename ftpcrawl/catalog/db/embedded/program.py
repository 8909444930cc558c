"""Find or fetch a mongod that runs on this machine."""

import platform
import shutil
import sys
from functools import partial
from pathlib import Path

from ftpcrawl.catalog.db.embedded.packages import (
    NotOfferedError,
    cached,
    unpack_conda,
    unpack_debian_13,
)
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError, UsageError

# Builds of 8.0 fail on some Linux kernels from 6.19 (SERVER-121912).
DEFAULT_VERSION = "7.0"
_X86_LIBRARIES = "sysroot_linux-64 2.28.*"
_SYSROOT = "x86_64-conda-linux-gnu/sysroot"
_EMULATORS = ("qemu-x86_64-static", "qemu-x86_64")
EMULATION_NOTE = (
    "The conda channel had no native MongoDB build for this processor, so an x86-64 one runs "
    "under emulation, which is slow. For a native one, set FTPCRAWL_MONGOD or FTPCRAWL_MONGO_URI."
)


def mongod_command(options: Options) -> list[str]:
    if options.mongod:
        program = shutil.which(Path(options.mongod).expanduser())
        if not program:
            raise UsageError(f"FTPCRAWL_MONGOD names {options.mongod!r}, which is not a program.")
        return [str(Path(program).absolute())]
    version = options.mongodb_version or DEFAULT_VERSION
    fetch = partial(_fetch, f"mongodb {version}.*", options.conda_channel)
    prefix = cached(f"mongodb-{version}-{platform.machine()}", fetch)
    mongod = str(prefix / "bin/mongod")
    if not (prefix / _SYSROOT).exists():
        return [mongod]
    print(EMULATION_NOTE, file=sys.stderr)
    return [_emulator(), "-cpu", "max", "-L", str(prefix / _SYSROOT), mongod]


def _fetch(package: str, channel: str, prefix: Path) -> None:
    """Take a native build whenever the channel has one."""
    print("Downloading MongoDB, once.", file=sys.stderr)
    try:
        try:
            unpack_conda([package], channel, prefix)
        except NotOfferedError:
            if sys.platform != "linux" or platform.machine() == "x86_64":
                raise
            unpack_conda([package, _X86_LIBRARIES], channel, prefix, x86=True)
    except FtpcrawlError as error:
        raise FtpcrawlError(
            f"{str(error).rstrip('.')}; set FTPCRAWL_CONDA_CHANNEL to a mirror, FTPCRAWL_MONGOD "
            "to a program, or FTPCRAWL_MONGO_URI to a server."
        ) from error


def _emulator() -> str:
    for name in _EMULATORS:
        if installed := shutil.which(name):
            return installed
    return str(cached(f"qemu-user-{platform.machine()}", _fetch_emulator) / "qemu-x86_64")


def _fetch_emulator(folder: Path) -> None:
    unpacked = folder / "package"
    try:  # Debian 12's own QEMU 7.2 loses 25 KB with each thread, and so with each connection
        unpack_debian_13("qemu-user", unpacked)
    except NotOfferedError:
        raise FtpcrawlError("MongoDB needs an emulator here; install qemu-user.") from None
    shutil.copy(unpacked / "usr/bin/qemu-x86_64", folder)
    shutil.rmtree(unpacked)
