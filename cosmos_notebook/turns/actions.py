"""What a tool call does.

Policy, previews, undo, display and freeze go by this, and never by a tool's name. Our tools each
set the action of their calls, and an agent's adapter sets that of the agent's own.

A `path` starts at the working folder, unless it is absolute. It is not `certain` if the agent might
open another file by that name.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Reads:
    path: str
    first_line: int = 1
    certain: bool = True
    kind: Literal["reads"] = "reads"


@dataclass(frozen=True)
class Searches:
    path: str
    pattern: str = ""
    certain: bool = True
    kind: Literal["searches"] = "searches"


@dataclass(frozen=True)
class Writes:
    path: str
    content: str
    certain: bool = True
    kind: Literal["writes"] = "writes"


@dataclass(frozen=True)
class Replacement:
    old: str
    new: str


@dataclass(frozen=True)
class Edits:
    """Each replacement is matched against the file as it was before any of them."""

    path: str
    replacements: tuple[Replacement, ...]
    certain: bool = True
    kind: Literal["edits"] = "edits"


@dataclass(frozen=True)
class RunsCommand:
    command: str
    kind: Literal["runs command"] = "runs command"


@dataclass(frozen=True)
class RunsPython:
    code: str
    kind: Literal["runs python"] = "runs python"


@dataclass(frozen=True)
class Inspects:
    """The call describes the variable `name`, or with no name lists the variables."""

    name: str = ""
    kind: Literal["inspects"] = "inspects"


@dataclass(frozen=True)
class ReadsCells:
    kind: Literal["reads cells"] = "reads cells"


@dataclass(frozen=True)
class ChangesCell:
    """The call adds or edits a cell, or with no `source` deletes one."""

    source: str = ""
    language: str = "python"
    kind: Literal["changes cell"] = "changes cell"


@dataclass(frozen=True)
class RunsCell:
    kind: Literal["runs cell"] = "runs cell"


@dataclass(frozen=True)
class ChecksNotebook:
    """The call runs every cell in a new kernel."""

    kind: Literal["checks notebook"] = "checks notebook"


@dataclass(frozen=True)
class Answers:
    """The call delivers a typed answer: as JSON, or as the name of a `variable`."""

    variable: str = ""
    kind: Literal["answers"] = "answers"


@dataclass(frozen=True)
class Other:
    """Nothing is known of the call, so it may do anything."""

    kind: Literal["other"] = "other"


FileChange = Writes | Edits
OnAPath = Reads | Searches | FileChange
OnACell = ChangesCell | RunsCell
# A frozen copy loses nothing without these.
Harmless = Reads | Searches | Inspects | ReadsCells | Answers | ChecksNotebook
Action = Harmless | FileChange | OnACell | RunsCommand | RunsPython | Other
