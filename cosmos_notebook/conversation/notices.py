"""The notices above a replayed turn: why it was kept, and what became of its Python.

A mark is the heading of a notice, such as "May be out of date". A difference is one way in which
the present differs from a recording. Its excuse, if any, is the mark that shows it as harmless.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..text import count, some_of
from ..tools.workspace import Difference
from ..turns.turn import Mark, Notice

_MAX_LISTED = 20
_TO_ASK = "To ask again, run this cell alone once more, or add --fresh."
_TO_ACCEPT = "To keep it as current, run %auggie accept."


@dataclass
class Account:
    """What became of a recorded turn's Python when it was replayed."""

    skipped: int = 0  # How many calls were left out because they changed files or ran programs.
    refused: str = ""  # Why none of it ran.
    failed: bool = False
    # It failed for want of a cell or a call that a replay does not run.
    failed_after_skip: bool = False
    unset: Sequence[str] = field(default_factory=list)  # Variables that it set then, but not now.
    written: Sequence[str] = field(default_factory=list)  # The files that it wrote again.
    trash: str = ""  # The folder that has what those files held.


def notice_of(mark: Mark, differences: Sequence[Difference], deeds: str | None) -> Notice:
    """The notice for one mark. `deeds` says what the turn did that is not repeated."""
    match mark:
        case Mark.OUT_OF_DATE:
            return out_of_date(differences, f"{_TO_ASK} {_TO_ACCEPT}")
        case Mark.NOT_REPEATED:
            return Notice(
                f"{mark}: when recorded, this turn {deeds}. It was not asked again.", mark=mark
            )
        case Mark.UNDONE:
            return Notice(f"{mark}: you took this turn back, so nothing of it was run.", mark=mark)
        case Mark.ALREADY_DONE:
            words = f"{mark}: no cell was changed or run again."
            # A difference has a `now` only if the answer could rest on what has changed.
            saw_a_change = any(each.now and not each.excuse for each in differences)
            if saw_a_change:
                words += " What it saw has changed since."
            return Notice(words, detail=in_detail(differences), mark=mark)
        case _:  # Any other mark is an excuse.
            excused = [each for each in differences if each.excuse == mark]
            return Notice(f"{mark}.", detail=in_detail(excused), mark=mark)


def out_of_date(differences: Sequence[Difference], advice: str) -> Notice:
    """A warning that names the differences with no excuse, and opens to show them all."""
    unexcused_first = sorted(differences, key=lambda each: each.excuse is not None)
    why = some_of((each.what for each in unexcused_first if not each.excuse), most=2)
    mark = Mark.OUT_OF_DATE
    return Notice(
        f"{mark}: {why}.", "warning", detail=f"{in_detail(unexcused_first)}\n\n{advice}", mark=mark
    )


def notice_of_python(account: Account) -> Notice | None:
    """How the replayed Python departed from the recorded run, or None if it did not."""
    lines = []
    if account.refused:
        lines.append(f"Its Python was not run: {account.refused}.")
    if account.skipped:
        calls = count(account.skipped, "call")
        lines.append(f"Not run, so as not to change files or run programs twice: {calls}.")
    if account.failed_after_skip:
        lines.append("Its Python stopped at a call that counts on what was not run here.")
    elif account.failed:
        lines.append("Its Python now fails, and was stopped there.")
    stopped_or_skipped = bool(lines)
    if account.unset and stopped_or_skipped:
        lines.append(f"These variables were not set: {_listed(account.unset)}.")
    if account.skipped:
        lines.append("To run all its Python, add --rerun.")
    if account.written:
        lines.append(f"Its Python wrote these again: {_listed(account.written)}.")
    if account.trash:
        lines.append(f"What they held is in `{account.trash}`.")
    if not lines:
        return None
    failed_by_itself = account.failed and not account.failed_after_skip
    is_amiss = account.refused or account.unset or failed_by_itself
    return Notice(" ".join(lines), "warning" if is_amiss else "info")


def in_detail(differences: Sequence[Difference]) -> str:
    """A paragraph for each of the first differences: a sentence, and then its detail."""
    paragraphs = []
    for difference in differences[:_MAX_LISTED]:
        sentence = difference.what[0].upper() + difference.what[1:]
        paragraphs.append(f"{sentence}.\n{difference.detail}".strip())
    return "\n\n".join(paragraphs)


def _listed(names: Sequence[str]) -> str:
    return some_of((f"`{name}`" for name in names), _MAX_LISTED)
