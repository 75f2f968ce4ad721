"""The managed copy of pi.

A release is built in a side folder and renamed into place, so its folder is whole or absent.
"""

import json
import shutil
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from ...errors import SetupError
from ..home import cosmos_home
from .node import find_node, fitting_releases

_PACKAGE = "@earendil-works/pi-coding-agent"
_TIMEOUT = 900


def release_folder(release: str, home: Path | None = None) -> Path:
    return (home or cosmos_home()) / "agent" / f"pi-{release}"


def entry_point(folder: Path) -> Path:
    package = folder / "node_modules" / _PACKAGE
    return package / str(json.loads((package / "package.json").read_bytes())["bin"]["pi"])


def install() -> str:
    """Install the newest pinned pi that the user's Node runs, and say where it is."""
    release = fitting_releases(find_node())[0]
    return f"pi {release} is installed in {install_release(release)}"


def install_release(release: str, home: Path | None = None) -> Path:
    folder = release_folder(release, home)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.parent / "install.lock", timeout=_TIMEOUT)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print("Waiting for another install to finish…")
            lock.acquire()
        try:
            if not folder.exists():
                _build(release, folder)
        finally:
            lock.release()
    except OSError as error:
        raise SetupError(
            f"Cannot install into {folder.parent}: {error}. Set COSMOS_HOME to another folder."
        ) from None
    return folder


def _build(release: str, folder: Path) -> None:
    side = folder.with_name(folder.name + ".partial")
    shutil.rmtree(side, ignore_errors=True)
    side.mkdir()
    try:
        _run_npm(release, side)
        entry_point(side).stat()
        side.rename(folder)
    finally:
        shutil.rmtree(side, ignore_errors=True)


def _run_npm(release: str, folder: Path) -> None:
    npm = shutil.which("npm")
    if not npm:
        raise SetupError("There is no `npm` on PATH. Install it with Node, then try again.")
    command = [npm, "install", "--prefix", str(folder), "--loglevel=http"]
    quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    last_lines: deque[str] = deque(maxlen=8)
    with (
        subprocess.Popen(
            [*command, *quiet, f"{_PACKAGE}@{release}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
        tqdm(desc=f"Installing pi {release}", unit=" downloads", file=sys.stdout) as progress,
    ):
        deadline = threading.Timer(_TIMEOUT, process.kill)
        deadline.start()
        try:
            for line in process.stdout or ():
                if line.startswith("npm http"):
                    progress.update()
                else:
                    last_lines.append(line)
            process.wait()
        finally:
            deadline.cancel()
            process.kill()
    if process.returncode:
        raise SetupError(
            f"npm could not install pi {release}:\n{''.join(last_lines)}"
            "Check your network and npm's proxy settings, then try again."
        )
