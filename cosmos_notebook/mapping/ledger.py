"""What maps have paid for, written down as each answer arrives.

The process that calls a map writes it, so it does not matter where the requests ran, or on which
agent. A ledger is a session file with only charges in it, whose first line states our `format`.
"""

import json
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..agents.home import cosmos_home
from ..digests import digest
from ..errors import NewerFormat, SessionError
from ..files import is_newer, write_atomically
from ..sessions.charges import Charge, charge_for, new_entry
from ..sessions.reading import NEWEST_VERSION, Session, read_session
from .engine import MAP_TITLE, Result

FORMAT = 1


class Ledger:
    """The ledger of one pool that works in `folder`. There is no file until something is paid for.

    The dispatching thread owns it.
    """

    def __init__(self, folder: Path) -> None:
        self.path = _ledger_folder(folder) / f"{uuid.uuid4()}.jsonl"
        self._folder = folder
        self._unwritten: list[Charge] = []
        self._write_error = ""  # Why the last write failed, if it did.
        self._last_id: str | None = None  # Each entry of a session file names the one before.

    @property
    def problem(self) -> str:
        """A warning for the user if some charges could not be written, or else ""."""
        if not self._unwritten:
            return ""
        return (
            f"`%auggie cost` will not count all of this map, because {self.path} cannot be "
            f"written: {self._write_error}. Make room there, or set COSMOS_HOME to another folder."
        )

    def add(self, result: Result) -> None:
        """Write down what one try cost, if anything."""
        charges = result.charges
        if not charges and result.usage.tokens:  # A plain request brings only its usage.
            charges = [charge_for(result.model, result.usage)]
        if not charges:
            return
        for charge in charges:
            self._unwritten.append(charge | {"parentId": self._last_id})
            self._last_id = charge["id"]
        try:
            self._write()
        except OSError as error:  # The answers matter more. The next charge tries again.
            self._write_error = error.strerror or str(error)

    def _write(self) -> None:
        """Append the unwritten charges, and first make the file if there is none."""
        if not self.path.exists():
            header = new_entry(
                "session", id=self.path.stem, version=NEWEST_VERSION, cwd=str(self._folder)
            )
            header["format"] = FORMAT
            title = new_entry("session_info", name=MAP_TITLE)
            write_atomically(self.path, _json_lines([header, title]))
        with self.path.open("ab") as file:
            if self._write_error:  # A full disk may have cut the last line.
                file.write(b"\n")
            file.write(_json_lines(self._unwritten).encode())
        self._unwritten = []
        self._write_error = ""


def ledgers_of(folder: Path) -> list[Path]:
    """Return the paths of the ledgers of all maps that ran in a folder."""
    return sorted(_ledger_folder(folder).glob("*.jsonl"))


def read_ledgers(paths: Iterable[Path]) -> list[Session]:
    """Read the ledgers at these paths, and skip any that is missing or unreadable.

    Raises NewerFormat for a later release's, since a sum without it would be wrong.
    """
    ledgers = []
    for path in paths:
        with suppress(SessionError):  # A map that paid for nothing has no file.
            ledger = read_session(path)
            if is_newer(ledger.header.to_wire(), FORMAT):
                raise NewerFormat(f"The list of a map's costs, {path},")
            ledgers.append(ledger)
    return ledgers


def _ledger_folder(folder: Path) -> Path:
    return cosmos_home() / "spend" / digest(str(folder.resolve()))[:16]


def _json_lines(entries: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(entry) + "\n" for entry in entries)
