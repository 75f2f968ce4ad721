"""What a turn that was kept says of itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..text import count, some_of
from ..tools.workspace import Difference
from ..turns.turn import Mark, Notice

_TO_ASK = "To ask again, run this cell alone once more, or add --fresh."
_TO_ACCEPT = "To keep it as current, run %auggie accept."


@dataclass
class Account:
    """Of a replay's Python."""

    skipped: int = 0  # The calls that changed files or ran programs.
    refused: str = ""  # Why none of it ran.
    failed: bool = False
    is_early: bool = False  # It failed for want of a cell or a call that a replay does not run.
    unset: Sequence[str] = field(default_factory=list)
    written: Sequence[str] = field(default_factory=list)
    trash: str = ""


def notice_of(mark: Mark, differences: Sequence[Difference], deeds: str | None) -> Notice:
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
            if any(each.now and not each.excuse for each in differences):
                words += " What it saw has changed since."
            return Notice(words, detail=in_detail(differences), mark=mark)
        case _:
            excused = [each for each in differences if each.excuse == mark]
            return Notice(f"{mark}.", detail=in_detail(excused), mark=mark)


def out_of_date(differences: Sequence[Difference], advice: str) -> Notice:
    in_order = sorted(differences, key=lambda each: each.excuse is not None)
    why = some_of((each.what for each in in_order if not each.excuse), 2)
    mark = Mark.OUT_OF_DATE
    return Notice(
        f"{mark}: {why}.", "warning", detail=f"{in_detail(in_order)}\n\n{advice}", mark=mark
    )


def notice_of_python(account: Account) -> Notice | None:
    """For anything but a run that did in the kernel just what it did before."""
    lines = []
    if account.refused:
        lines.append(f"Its Python was not run: {account.refused}.")
    if account.skipped:
        calls = count(account.skipped, "call")
        lines.append(f"Not run, so as not to change files or run programs twice: {calls}.")
    if account.is_early:
        lines.append("Its Python stopped at a call that counts on what was not run here.")
    elif account.failed:
        lines.append("Its Python now fails, and was stopped there.")
    if account.unset and lines:
        lines.append(f"These variables were not set: {_listed(account.unset)}.")
    if account.skipped:
        lines.append("To run all its Python, add --rerun.")
    if account.written:
        lines.append(f"Its Python wrote these again: {_listed(account.written)}.")
    if account.trash:
        lines.append(f"What they held is in `{account.trash}`.")
    is_amiss = account.refused or account.unset or (account.failed and not account.is_early)
    return Notice(" ".join(lines), "warning" if is_amiss else "info") if lines else None


def in_detail(differences: Sequence[Difference]) -> str:
    parts = (f"{d.what[0].upper()}{d.what[1:]}.\n{d.detail}".strip() for d in differences[:20])
    return "\n\n".join(parts)


def _listed(names: Sequence[str]) -> str:
    return some_of((f"`{name}`" for name in names), 20)
