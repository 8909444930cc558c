"""Unpack conda-forge and Debian packages into the user's cache, without root."""

import asyncio
import fcntl
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs

from ftpcrawl.errors import FtpcrawlError


class NotOfferedError(FtpcrawlError):
    """The channel has no such package for this platform."""


def cached(name: str, fill: Callable[[Path], None], cache: Path | None = None) -> Path:
    """Return the cache folder `name`, calling `fill` first unless an earlier call finished."""
    folder = (cache or _own_cache()) / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    finished = folder / ".finished"
    with folder.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            finished.touch()
    return folder


def unpack_conda(specs: Sequence[str], channel: str, prefix: Path, *, x86: bool = False) -> None:
    """Install `specs` for this machine, or with `x86` for an emulated x86-64 Linux."""
    import rattler
    from rattler import exceptions

    # Rattler's default is beside our folder, where a service's user may not write.
    cache = _own_cache() / "conda"

    async def install() -> None:
        platform = rattler.Subdir("linux-64") if x86 else rattler.Subdir.current()
        system = [package.into_generic() for package in rattler.VirtualPackage.detect()]
        records = await rattler.solve(
            [channel],
            specs,
            gateway=rattler.Gateway(cache_dir=cache / "repodata"),
            platforms=[platform, "noarch"],
            virtual_packages=system,
        )
        await rattler.install(
            records, prefix, cache_dir=cache / "packages", platform=platform, show_progress=False
        )

    try:
        asyncio.run(install())
    except exceptions.SolverError as error:
        raise NotOfferedError(f"The conda channel offers no {specs[0]} for this system.") from error
    except (exceptions.GatewayError, exceptions.InstallerError, OSError) as error:
        raise FtpcrawlError(f"Could not download {specs[0]}: {_last_line(str(error))}") from error


def unpack_debian(packages: Sequence[str], root: Path, configuration: str = "") -> None:
    """Unpack `packages` under `root`, with those of their dependencies that the system lacks."""
    if not shutil.which("apt-get"):
        raise FtpcrawlError(f"Cannot fetch {packages[0]} on a system without apt; install it.")
    with tempfile.TemporaryDirectory() as scratch:
        configuration += "\n#clear Acquire::IndexTargets::deb::Contents-deb;"
        apt = private_apt(Path(scratch), configuration)
        for package in packages:  # one at a time: they may conflict with one another
            _run([*apt, "install", "--download-only", "--reinstall", package])
        for archive in Path(scratch, "archives").glob("*.deb"):
            _run(["dpkg", "--extract", str(archive), str(root)])


def unpack_debian_13(package: str, root: Path) -> None:
    """On Debian 12, from the system's own mirror. Only a static program will run."""
    targets = ["indextargets", "--no-release-info", "--format=$(REPO_URI)", "Release: bookworm"]
    mirrors = _run(["apt-get", *targets]).split() if shutil.which("apt-get") else []
    if not mirrors:
        raise NotOfferedError("This system has no mirror of Debian 12.")
    with tempfile.NamedTemporaryFile("w", suffix=".list") as sources:
        print(f"deb {mirrors[0]} trixie main", file=sources, flush=True)
        only = f'Dir::Etc::sourcelist "{sources.name}"; Dir::Etc::sourceparts "-";'
        unpack_debian([package], root, only)


def private_apt(scratch: Path, configuration: str) -> list[str]:
    """Fetch apt's lists into `scratch`, and return the apt-get command that uses them."""
    for folder in ("lists/partial", "archives/partial"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "apt.conf").write_text(
        f'Dir::State::lists "{scratch}/lists"; Dir::Cache "{scratch}";\n'
        'Debug::NoLocking "true"; APT::Install-Recommends "false";\n'
        "#clear APT::Update;\n"  # the system's hooks, which need root
        f"{configuration}\n"
    )
    apt = ["apt-get", "--quiet", "--yes", "--config-file", str(scratch / "apt.conf")]
    _run([*apt, "update"])
    return apt


def _own_cache() -> Path:
    return platformdirs.user_cache_path("ftpcrawl")


def _run(command: list[str]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise FtpcrawlError(f"{command[0]} failed on {command[-1]}: {_last_line(result.stderr)}")
    return result.stdout


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()
