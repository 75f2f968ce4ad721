"""A check in words: for the user, for the model, and for a turn's footer."""

from collections.abc import Callable

from ..display.reports import Report
from ..document.cells import Cell
from ..masking.known import Masker
from ..text import count, cut_middle, one_line
from .check import Check
from .results import Change, excerpts

_SLOW_SECONDS = 0.5
_MAX_SLOW = 3
_MAX_TRACEBACK = 2000
_MAX_PICTURED = 5
Namer = Callable[[Cell], str]


def report_of(check: Check, mask: Masker, *, with_handles: bool = False) -> Report:
    def name(cell: Cell) -> str:
        position = check.snapshot.position(cell)
        return f"{check.snapshot.handle(cell)} #{position}" if with_handles else f"cell {position}"

    run = check.run
    report = Report()
    if failure := run.failure:
        place = name(failure.cell) if failure.cell else "the kernel's start"
        message = cut_middle(mask(failure.message), _MAX_TRACEBACK)
        report.say(f"From a clean start, the notebook fails at {place}. {message}")
        if check.cause:
            report.say(check.cause)
        if failure.cell:
            shown = mask(failure.traceback or failure.cell.source)
            report.code(cut_middle(shown, _MAX_TRACEBACK))
    else:
        took = f"{count(len(run.outputs), 'cell')} in {sum(run.seconds.values()):.1f} s"
        report.say(f"The notebook runs from a clean start: {took}.")
    for note in check.notes:
        report.say(note)
    if replayed := [name(cell) for cell in run.outputs if cell.is_prompt]:
        report.say(f"Replayed: {', '.join(replayed)}.")
    for cell, why in run.passed_over.items():
        report.say(f"Passed over {name(cell)}. {mask(why)}")
    slow = [cell for cell, seconds in run.seconds.items() if seconds >= _SLOW_SECONDS]
    slow.sort(key=lambda cell: -run.seconds[cell])
    if slowest := [f"{name(cell)} ({run.seconds[cell]:.1f} s)" for cell in slow[:_MAX_SLOW]]:
        report.say(f"Slowest: {', '.join(slowest)}.")
    _add_changes(report, check, name, mask)
    return report


def footnote_of(check: Check) -> str:
    """For a check that passed."""
    parts = ["Checked: runs from a clean start"]
    if check.differing:
        parts.append(f"with {count(len(check.differing), 'changed result')}")
    if others := check.run.passed_over.keys() - {check.snapshot.here}:
        parts.append(f"{count(len(others), 'cell')} passed over")
    return ", ".join(parts)


def _add_changes(report: Report, check: Check, name: Namer, mask: Masker) -> None:
    changes = [each for each in check.changes if not each.only_times]
    changes.sort(key=lambda each: each.in_pictures)  # A new release redraws most charts.
    timed = [name(each.cell) for each in check.changes if each.cell not in check.differing]
    if changes:
        report.say(f"Results differ in {count(len(check.differing), 'cell')}:")
        rows = [[name(each.cell), each.when, *_old_and_new(each, mask)] for each in changes]
        report.table(["Cell", "Compared with", "Old", "New"], rows)
    for each in [each for each in changes if each.in_pictures][:_MAX_PICTURED]:
        report.say(f"The picture of {name(each.cell)}, {each.when} and then new:")
        report.pictures([*each.old.pictures, *each.new.pictures])
    if timed:
        report.say(f"Only times, dates or paths differ in {', '.join(dict.fromkeys(timed))}.")


def _old_and_new(change: Change, mask: Masker) -> list[str]:
    """Masked before they are cut, since half of a secret would not be recognised."""
    old, new = excerpts(mask(change.old.text), mask(change.new.text))
    if change.in_pictures:
        old += f" ({count(len(change.old.checksums), 'picture')})"
        new += f" ({count(len(change.new.checksums), 'picture')}, not the same)"
    return [one_line(text, 300) or "(nothing)" for text in (old, new)]
