"""A check in words: for the user, for the model, and for a turn's footer."""

from collections.abc import Callable

from ..display.reports import Report
from ..document.cells import Cell
from ..masking.known import Masker
from ..text import count, cut_middle
from .check import Check
from .results import ChangedResult, excerpts

_SLOW_SECONDS = 0.5
_MAX_SLOW = 3
_MAX_TRACEBACK = 2000
_MAX_PICTURED = 5
Namer = Callable[[Cell], str]  # Gives a cell's name in the report.


def report_of(check: Check, mask: Masker, *, with_handles: bool = False) -> Report:
    """Put a check into words. `with_handles` names cells as the model's tools take them."""

    def name(cell: Cell) -> str:
        position = check.snapshot.position(cell)
        return f"{check.snapshot.handle(cell)} #{position}" if with_handles else f"cell {position}"

    run = check.run
    report = Report()
    _add_verdict(report, check, name, mask)
    for note in check.notes:
        report.say(note)
    replayed = [name(cell) for cell in run.outputs if cell.is_prompt]
    if replayed:
        report.say(f"Replayed: {', '.join(replayed)}.")
    for cell, why in run.skipped.items():
        report.say(f"Skipped {name(cell)}. {mask(why)}")
    _add_slowest(report, run.seconds, name)
    _add_changes(report, check, name, mask)
    unsure = [name(cell) for cell in check.in_part if cell not in check.differing]
    if unsure:
        report.say(
            f"Long results were compared only in part: {', '.join(unsure)}. To compare them in "
            "full, save the notebook and run `cosmos-notebook check` on its file."
        )
    return report


def footnote_of(check: Check) -> str:
    """Return the line for a turn's footer about a check that passed."""
    parts = ["Checked: runs from a clean start"]
    if check.differing:
        parts.append(f"with {count(len(check.differing), 'changed result')}")
    others = check.run.skipped.keys() - {check.snapshot.here}  # Besides the turn's own cell.
    if others:
        parts.append(f"{count(len(others), 'cell')} skipped")
    return ", ".join(parts)


def _add_verdict(report: Report, check: Check, name: Namer, mask: Masker) -> None:
    """Say that the notebook runs, or else where and why it fails."""
    run = check.run
    failure = run.failure
    if not failure:
        took = f"{count(len(run.outputs), 'cell')} in {sum(run.seconds.values()):.1f} s"
        report.say(f"The notebook runs from a clean start: {took}.")
        return
    place = name(failure.cell) if failure.cell else "the kernel's start"
    message = cut_middle(mask(failure.message), _MAX_TRACEBACK)
    report.say(f"From a clean start, the notebook fails at {place}. {message}")
    if check.cause:
        report.say(check.cause)
    if failure.cell:
        shown = mask(failure.traceback or failure.cell.source)
        report.code(cut_middle(shown, _MAX_TRACEBACK))


def _add_slowest(report: Report, seconds: dict[Cell, float], name: Namer) -> None:
    """Name the few slowest cells, if any took long enough to matter."""
    slow = [cell for cell in seconds if seconds[cell] >= _SLOW_SECONDS]
    slow.sort(key=lambda cell: -seconds[cell])
    slowest = [f"{name(cell)} ({seconds[cell]:.1f} s)" for cell in slow[:_MAX_SLOW]]
    if slowest:
        report.say(f"Slowest: {', '.join(slowest)}.")


def _add_changes(report: Report, check: Check, name: Namer, mask: Masker) -> None:
    """Add a table of the results that differ, some changed pictures, and the minor differences."""
    changes = [change for change in check.changes if not change.only_times]
    # Changed pictures go last, since a library's new release redraws most charts.
    changes.sort(key=lambda change: change.in_pictures)
    if changes:
        report.say(f"Results differ in {count(len(check.differing), 'cell')}:")
        rows = [[name(change.cell), change.when, *_old_and_new(change, mask)] for change in changes]
        report.table(["Cell", "Compared with", "Old", "New"], rows, verbatim=("Old", "New"))
    redrawn = [change for change in changes if change.in_pictures and change.new.pictures]
    for change in redrawn[:_MAX_PICTURED]:
        report.say(f"The picture of {name(change.cell)}, {change.when} and then new:")
        report.pictures([*change.old.pictures, *change.new.pictures])
    minor = [name(change.cell) for change in check.changes if change.cell not in check.differing]
    if minor:
        without_repeats = dict.fromkeys(minor)
        report.say(f"Only times, dates or paths differ in {', '.join(without_repeats)}.")


def _old_and_new(change: ChangedResult, mask: Masker) -> list[str]:
    """Return a change's Old and New entries for the table.

    They are masked before they are cut, since half of a secret would not be recognised.
    """
    old, new = excerpts(mask(change.old.text), mask(change.new.text))
    if change.in_pictures:
        old += f" ({count(len(change.old.checksums), 'picture')})"
        new += f" ({count(len(change.new.checksums), 'picture')}, not the same)"
    return [text or "(nothing)" for text in (old, new)]
