"""The managed copies of agents.

Each is built in a side folder and renamed into place, so its folder is whole or absent.
"""

import json
import shutil
import subprocess
import sys
import threading
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from ..errors import SetupError
from .home import cosmos_home
from .locks import Lock

_TIMEOUT = 900


@dataclass(frozen=True)
class Package:
    """A pinned npm package that holds an agent."""

    name: str  # Our name for the agent.
    on_npm: str  # The package's name in the registry.
    version: str
    program: str  # The entry of its `bin` table that starts the agent.

    def folder(self, home: Path | None = None) -> Path:
        return (home or cosmos_home()) / "agent" / f"{self.name}-{self.version}"

    def entry_point(self, folder: Path) -> Path:
        """Return the program's script in the copy that is installed in `folder`."""
        package = folder / "node_modules" / self.on_npm
        programs = json.loads((package / "package.json").read_bytes())["bin"]
        return package / str(programs[self.program])


def install_package(package: Package, home: Path | None = None) -> Path:
    """Install a package unless it is there already, and return its folder."""
    folder = package.folder(home)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = Lock(folder.parent / "install.lock")
        try:
            lock.acquire(timeout=0)
        except TimeoutError:
            print("Waiting for another install to finish…")
            lock.acquire(timeout=_TIMEOUT)
        try:
            if not folder.exists():
                _build(package, folder)
        finally:
            lock.release()
    except OSError as error:
        raise SetupError(
            f"Cannot install into {folder.parent}: {error}. Set COSMOS_HOME to another folder."
        ) from None
    return folder


def _build(package: Package, folder: Path) -> None:
    """Install into a side folder, and rename that to `folder` only if the install is whole."""
    side = folder.with_name(folder.name + ".partial")
    shutil.rmtree(side, ignore_errors=True)
    side.mkdir()
    try:
        _run_npm(package, side)
        package.entry_point(side).stat()  # Raises if the program is missing.
        side.rename(folder)
    finally:
        shutil.rmtree(side, ignore_errors=True)


def _install_command(package: Package, folder: Path) -> list[str]:
    npm = shutil.which("npm")
    if not npm:
        raise SetupError("There is no `npm` on PATH. Install it with Node, then try again.")
    command = [npm, "install", "--prefix", str(folder), "--loglevel=http"]
    no_extras = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    return [*command, *no_extras, f"{package.on_npm}@{package.version}"]


def _run_npm(package: Package, folder: Path) -> None:
    """Install into `folder`, showing a count of downloads. A failure quotes npm's last lines."""
    command = _install_command(package, folder)
    last_lines: deque[str] = deque(maxlen=8)
    with (
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
        tqdm(
            desc=f"Installing {package.name} {package.version}", unit=" downloads", file=sys.stdout
        ) as progress,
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
            f"npm could not install {package.name} {package.version}:\n{''.join(last_lines)}"
            "Check your network and npm's proxy settings, then try again."
        )
