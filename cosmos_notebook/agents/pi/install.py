"""The managed copy of pi."""

from pathlib import Path

from ..npm import Package, install_package
from .node import find_node, fitting_releases


def _package(release: str) -> Package:
    return Package("pi", on_npm="@earendil-works/pi-coding-agent", version=release, program="pi")


def release_folder(release: str, home: Path | None = None) -> Path:
    return _package(release).folder(home)


def entry_point(folder: Path) -> Path:
    return _package("any").entry_point(folder)


def install() -> str:
    """Install the newest pinned pi that the user's Node runs, and say where it is."""
    release = fitting_releases(find_node())[0]
    return f"pi {release} is installed in {install_release(release)}"


def install_release(release: str, home: Path | None = None) -> Path:
    return install_package(_package(release), home)
