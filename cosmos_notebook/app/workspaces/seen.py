"""The cells that a turn has seen, against the notebook as it is now."""

import re
from collections.abc import Callable, Iterator, Set
from functools import cache, partial
from typing import NamedTuple
from zlib import adler32

from ...document.cells import Cell, Snapshot
from ...document.excerpts import Mask, visible_outputs
from ...outputs.collecting import Output, picture_in, text_of
from ...text import cut_middle, one_line
from ...tools.embedded import with_files_named
from ...tools.noise import Blank, Likeness, essence, likeness_of_outputs, steady_digest
from ...tools.previews import diff
from ...tools.workspace import CellEdit, Difference, Seen, SeenCell
from ...turns.turn import Mark

Words = Callable[[Output], str]
_JUDGED_TEXT = 3000
_KEPT_TEXT = 1000
_WARNING = re.compile(r"^.*\b\w*Warning: .*(?:\n(?!.*Warning: )(?:\s.*)?$)*", re.MULTILINE)


class SteadyOutputs(NamedTuple):
    shown: tuple[str, list[str]]  # What was printed, and each other output.
    errors: str  # stderr, which often has one-time messages.


def output_digest(cell: Cell) -> str | None:
    """One digest for each part of its `SteadyOutputs`."""
    if cell.kind != "code" or cell.is_prompt or cell.outputs is None or not cell.has_run:
        return None
    steady = cache(partial(steady_outputs, cell))
    shown = steady_digest(lambda blank: steady(blank).shown)
    errors = steady_digest(lambda blank: steady(blank).errors)
    return f"{shown}/{errors}"


def steady_outputs(cell: Cell, blank: Blank, words: Words = text_of) -> SteadyOutputs:
    printed = list[str]()
    errors = list[str]()
    shown = list[str]()
    for output in visible_outputs(cell):
        if output.get("output_type") != "stream":
            shown.append(_steady_form(output, cell, blank, words))
        elif output.get("name") == "stderr":
            errors.append(words(output))
        else:
            printed.append(words(output))
    stdout = _ends("\n".join(printed), cell, blank)
    stderr = _ends(_WARNING.sub("", "\n".join(errors)), cell, blank)
    return SteadyOutputs((stdout, shown), stderr)


def _steady_form(output: Output, cell: Cell, blank: Blank, words: Words) -> str:
    """Of an error or a display."""
    if output.get("output_type") == "error":
        return blank(f"{output.get('ename')} {output.get('evalue')}", "")
    picture = picture_in(output)
    if picture is None:
        return _ends(words(output), cell, blank)
    # A page gives the checksum, in place of a picture that will not be sent.
    return str(output.get("checksum") or adler32("".join(picture.split()).encode()))


def has_changed(seen: SeenCell | None, cell: Cell) -> bool:
    if seen is None or seen.source != cell.digest:
        return True
    if seen.output is None:
        return False
    return set(likeness_of_outputs(seen.output, output_digest(cell) or "/")) != {Likeness.SAME}


def as_seen(cell: Cell, mask: Mask, *, shown: bool, read: bool, below: bool) -> SeenCell:
    """Run All has not reached the cells below, so their outputs say nothing."""
    output = output_digest(cell) if shown and not below else None
    text = text_of_cell(cell, mask, with_output=output is not None)
    return SeenCell(cell.lasting_id, cell.kind, cell.digest, output, text, read, below)


def match(then: Seen, snapshot: Snapshot) -> list[Cell | None]:
    """Each cell as it is now: by its id, or else by its source, the nearest to the prompt first."""
    by_id = [snapshot.with_id(seen.id) for seen in then.cells]
    # VS Code's ids go with a place, so the source is the better witness.
    found = [
        cell if cell and cell.digest == seen.source else None
        for seen, cell in zip(then.cells, by_id, strict=True)
    ]
    spare = _spare_by_source(snapshot, taken={*found, snapshot.here})
    for at in reversed(range(len(found))):
        if not found[at] and (twins := spare.get(then.cells[at].source)):
            found[at] = twins.pop()
    taken = {*found, snapshot.here}
    edited = [None if cell in taken else cell for cell in by_id]
    either = (same or changed for same, changed in zip(found, edited, strict=True))
    return [None if cell is snapshot.here else cell for cell in either]


def _spare_by_source(snapshot: Snapshot, taken: Set[Cell | None]) -> dict[str, list[Cell]]:
    """Each list ends with the best match: above the prompt if there is one, and near to it."""
    above = snapshot.above
    below = snapshot.cells[len(above) :]
    spare: dict[str, list[Cell]] = {}
    for cell in [*reversed(below), *above]:
        if cell not in taken:
            spare.setdefault(cell.digest, []).append(cell)
    return spare


def differences(
    then: Seen,
    found: list[Cell | None],
    snapshot: Snapshot,
    expected: list[Cell],
    proposed: Set[str],
    mask: Mask,
) -> Iterator[Difference]:
    """`found` is what `match` gave. What a runner cannot show is no difference."""
    pairs = list(zip(then.cells, found, strict=True))
    above = set(snapshot.above)
    for seen, cell in pairs:
        had_run_above = seen.kind == "code" and seen.output and not seen.below
        if cell and (cell in above or seen.read):
            yield from _changes_in(seen, cell, mask, is_above=cell in above)
        elif snapshot.is_whole or had_run_above:
            gone = CellEdit(seen.source, "", cell=seen.id)
            yield Difference("a cell that it was shown is gone", False, seen.text, cell=gone)

    order_then = [cell for seen, cell in pairs if cell in expected and not seen.read]
    order_now = [cell for cell in expected if cell in order_then]
    if order_then != order_now:
        yield Difference("the cells above are in another order", decisive=then.whole)

    matched = {*found, snapshot.here}

    def is_new(cell: Cell) -> bool:
        """What a turn has added is part of the conversation."""
        return not (cell in matched or cell.origin or cell.source.strip() in proposed)

    for cell in filter(is_new, expected):
        if then.whole or (cell.kind == "code" and cell.has_run):
            what = f"the cell {_name(cell, mask)} is new or changed"
            detail = text_of_cell(cell, mask)
            new = CellEdit("", cell.digest, output_digest(cell), cell.id)
            yield Difference(what, cell.kind == "code", detail, now=cell.digest, cell=new)
    if then.read_all and then.whole and snapshot.is_whole:
        for cell in filter(is_new, snapshot.cells):
            if not (cell in expected or cell.is_prompt or cell.says_nothing):
                detail = text_of_cell(cell, mask)
                new = CellEdit("", cell.digest, cell=cell.id)
                yield Difference("the notebook has new cells", False, detail, cell=new)


def _changes_in(seen: SeenCell, cell: Cell, mask: Mask, *, is_above: bool) -> Iterator[Difference]:
    def detail() -> str:
        return diff(seen.text, text_of_cell(cell, mask, with_output=bool(seen.output)))

    output = output_digest(cell) if is_above else None
    change = CellEdit(seen.source, cell.digest, output, seen.id)
    if cell.digest != seen.source:
        noun = "cell" if seen.kind == "code" else "Markdown"
        decisive = seen.read or "code" in (seen.kind, cell.kind)
        what = f"the {noun} {_name(cell, mask)} changed"
        yield Difference(what, decisive, detail(), now=cell.digest, cell=change)
    elif seen.output and is_above and not cell.has_run:
        yield Difference(f"the cell {_name(cell, mask)} has not run", decisive=False)
    elif seen.output and output:
        shown, errors = likeness_of_outputs(seen.output, output)
        if {shown, errors} == {Likeness.SAME}:
            return
        yield Difference(
            f"the output of {_name(cell, mask)} changed",
            decisive=shown == Likeness.DIFFERENT,
            detail=detail(),
            now="" if shown == Likeness.SAME else essence(output.partition("/")[0]),
            cell=change,
            derived=True,
            excuse=None if Likeness.DIFFERENT in (shown, errors) else Mark.ONLY_TIMES,
        )


def _name(cell: Cell, mask: Mask) -> str:
    return "“" + one_line(mask(cell.source).strip().partition("\n")[0], 40) + "”"


def text_of_cell(
    cell: Cell, mask: Mask, *, with_output: bool = False, words: Words = text_of
) -> str:
    parts = [with_files_named(cell.source.strip())]
    if with_output:
        parts.append("\n".join(map(words, visible_outputs(cell))))
    # The first cut only bounds the work of masking.
    masked = [mask(cut_middle(part, 8 * _KEPT_TEXT)) for part in parts if part]
    return "\n".join(cut_middle(part, _KEPT_TEXT) for part in masked)


def _ends(text: str, cell: Cell, blank: Blank) -> str:
    """Sources cut a long text at different places."""
    steady = blank(cut_middle(text, 4 * _JUDGED_TEXT + 5000), cell.source)
    if len(steady) < 2 * _JUDGED_TEXT:
        return steady
    return steady[:_JUDGED_TEXT] + steady[-_JUDGED_TEXT:]
