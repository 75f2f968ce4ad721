"""Compares the cells that a recorded turn saw with the notebook as it is now.

`then` and `seen` come from the recording, where a cell's `source` and `output` are digests. Text is
"steady" once a `blank` function has removed what varies between runs of the same code, such as
addresses. A "decisive" difference has the turn asked again when nobody is there to choose. A view
of the notebook is "whole" if it has Markdown and the cells that have not run. A snapshot's `here`
is the prompt's own cell. A seen cell was `read` if the model asked for it, and else it was sent.
A difference's `now` is a digest of what is there instead, or "" if no answer could rest on that.
"""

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
from ...tools.noise import Blank, Likeness, likeness_of_outputs, noise_free_part, steady_digest
from ...tools.previews import diff
from ...tools.workspace import CellEdit, Difference, Seen, SeenCell
from ...turns.turn import Mark

Words = Callable[[Output], str]  # Gives an output as text. Earlier formats did that otherwise.
_JUDGED_TEXT = 3000  # The characters at each end of a long output that go into its digest.
_MAX_BLANKED_TEXT = 4 * _JUDGED_TEXT + 5000  # With room to spare for what blanking removes.
_KEPT_TEXT = 1000  # The characters of a source, and of its outputs, that a recording keeps.
_NAME_LENGTH = 40
_NOT_RUN = "/"  # Stands for the digest of a cell with no outputs to judge. It equals no real one.
# A Python warning, with the indented lines that follow it.
_WARNING = re.compile(r"^.*\b\w*Warning: .*(?:\n(?!.*Warning: )(?:\s.*)?$)*", re.MULTILINE)


class SteadyOutputs(NamedTuple):
    shown: tuple[str, list[str]]  # What was printed, and each other output.
    errors: str  # stderr, which often has one-time messages.


def output_digest(cell: Cell) -> str | None:
    """Return a cell's outputs as two digests, "shown/errors", where the errors are its stderr.

    It is None for a cell that has not run, is a prompt or no code, or whose outputs are unfetched.
    """
    if cell.kind != "code" or cell.is_prompt or cell.outputs is None or not cell.has_run:
        return None
    # `steady_digest` tries several `blank` functions, and both digests share the work of each.
    steady = cache(partial(steady_outputs, cell))
    shown = steady_digest(lambda blank: steady(blank).shown)
    errors = steady_digest(lambda blank: steady(blank).errors)
    return f"{shown}/{errors}"


def steady_outputs(cell: Cell, blank: Blank, words: Words = text_of) -> SteadyOutputs:
    """Return a cell's outputs as steady text, with stderr apart and without its warnings."""
    printed = list[str]()
    errors = list[str]()
    not_streams = list[str]()
    for output in visible_outputs(cell):
        if output.get("output_type") != "stream":
            not_streams.append(_steady_form(output, cell, blank, words))
        elif output.get("name") == "stderr":
            errors.append(words(output))
        else:
            printed.append(words(output))
    stdout = _steady_ends("\n".join(printed), cell, blank)
    stderr = _steady_ends(_WARNING.sub("", "\n".join(errors)), cell, blank)
    return SteadyOutputs(shown=(stdout, not_streams), errors=stderr)


def _steady_form(output: Output, cell: Cell, blank: Blank, words: Words) -> str:
    """Return an error or a display as steady text. A picture becomes its checksum."""
    if output.get("output_type") == "error":
        no_source = ""  # `blank` also takes the code that printed the text.
        return blank(f"{output.get('ename')} {output.get('evalue')}", no_source)
    picture = picture_in(output)
    if picture is None:
        return _steady_ends(words(output), cell, blank)
    # A page gives the checksum, in place of a picture that will not be sent.
    return str(output.get("checksum") or adler32("".join(picture.split()).encode()))


def has_changed(seen: SeenCell | None, cell: Cell) -> bool:
    """Whether a cell was never seen, or differs from `seen` in its source or its outputs."""
    if seen is None or seen.source != cell.digest:
        return True
    if seen.output is None:  # The record has no outputs to compare.
        return False
    output_now = output_digest(cell) or _NOT_RUN
    return set(likeness_of_outputs(seen.output, output_now)) != {Likeness.SAME}


def as_seen(cell: Cell, mask: Mask, *, shown: bool, read: bool, below: bool) -> SeenCell:
    """Make the record of a cell that a turn saw.

    `shown`: the model got its output too. `read`: the model asked for the cell, and was not sent
    it. `below`: it is not above the prompt, so its output is left out, as Run All will not have
    reached it.
    """
    output = output_digest(cell) if shown and not below else None
    text = text_of_cell(cell, mask, with_output=output is not None)
    return SeenCell(
        id=cell.lasting_id,
        kind=cell.kind,
        source=cell.digest,
        output=output,
        text=text,
        read=read,
        below=below,
    )


def match(then: Seen, snapshot: Snapshot) -> list[Cell | None]:
    """Return the present cell for each of `then.cells`, or None where it is gone.

    The best match has the same id and source. Next is the same source, and last the same id,
    because VS Code's ids go with a position and not with a cell. The prompt's own cell is never a
    match.
    """
    by_id = [snapshot.with_id(seen.id) for seen in then.cells]
    unchanged = [
        cell if cell and cell.digest == seen.source else None
        for seen, cell in zip(then.cells, by_id, strict=True)
    ]
    by_source = _fill_gaps_by_source(unchanged, then.cells, snapshot)
    taken = {*by_source, snapshot.here}
    edited = [None if cell in taken else cell for cell in by_id]
    matches = (same or changed for same, changed in zip(by_source, edited, strict=True))
    return [None if cell is snapshot.here else cell for cell in matches]


def _fill_gaps_by_source(
    matches: list[Cell | None], seen_cells: list[SeenCell], snapshot: Snapshot
) -> list[Cell | None]:
    """Return `matches`, with each None replaced by a cell of the seen source, if one is spare.

    The two lists are in step. A spare cell fills one gap only, and the last gap chooses first.
    """
    filled = list(matches)
    spare = _spare_by_source(snapshot, taken={*matches, snapshot.here})
    for at in reversed(range(len(filled))):
        if filled[at]:
            continue
        candidates = spare.get(seen_cells[at].source)
        if candidates:
            filled[at] = candidates.pop()
    return filled


def _spare_by_source(snapshot: Snapshot, taken: Set[Cell | None]) -> dict[str, list[Cell]]:
    """Group the cells that are not `taken` by the digest of their source.

    Each list ends with the best match: above the prompt if there is one, and near to it.
    """
    above = snapshot.above
    below = snapshot.cells[len(above) :]
    spare: dict[str, list[Cell]] = {}
    for cell in [*reversed(below), *above]:
        if cell not in taken:
            spare.setdefault(cell.digest, []).append(cell)
    return spare


def differences(
    then: Seen,
    matches: list[Cell | None],
    snapshot: Snapshot,
    expected: list[Cell],
    proposed: Set[str],
    mask: Mask,
) -> Iterator[Difference]:
    """Yield the cells that have changed or gone, any change of order, and then the new cells.

    `matches` is what `match` gave. `expected` are the cells that the prompt would be sent today,
    and `proposed` the sources that earlier turns proposed. A cell that is only missing because a
    view is not whole is no difference.
    """
    pairs = list(zip(then.cells, matches, strict=True))
    yield from _changed_or_gone(pairs, snapshot, mask)

    # Only the cells that were sent with the prompt have an order to keep.
    order_then = [cell for seen, cell in pairs if cell in expected and not seen.read]
    order_now = [cell for cell in expected if cell in order_then]
    if order_then != order_now:
        code = " ".join(cell.digest for cell in order_now if cell.kind == "code")
        what = "the cells above are in another order"
        yield Difference(what, decisive=then.whole, rearranged=code)

    matched = {*matches, snapshot.here}

    def is_new(cell: Cell) -> bool:
        """A cell that a turn added or proposed is not new, since the conversation has it."""
        return not (cell in matched or cell.origin or cell.source.strip() in proposed)

    for cell in filter(is_new, expected):
        turn_would_have_seen_it = then.whole or (cell.kind == "code" and cell.has_run)
        if turn_would_have_seen_it:
            yield _new_cell_above(cell, mask)
    if then.read_all and then.whole and snapshot.is_whole:
        for cell in filter(is_new, snapshot.cells):
            if not (cell in expected or cell.is_prompt or cell.is_empty_or_setup):
                yield _new_cell_elsewhere(cell, mask)


def _changed_or_gone(
    pairs: list[tuple[SeenCell, Cell | None]], snapshot: Snapshot, mask: Mask
) -> Iterator[Difference]:
    """Yield a difference for each seen cell that has changed or gone.

    A sent cell that is no longer above counts as gone. In a view that is not whole, only code that
    had run above can be known to be gone.
    """
    above = set(snapshot.above)
    for seen, cell in pairs:
        had_run_above = seen.kind == "code" and seen.output and not seen.below
        if cell and (cell in above or seen.read):
            yield from _changes_in(seen, cell, mask, is_above=cell in above)
        elif snapshot.is_whole or had_run_above:
            what = "a cell that the model saw has been deleted"
            gone = CellEdit(before=seen.source, after="", cell=seen.id)
            code = seen.source if seen.kind == "code" else ""
            yield Difference(what, decisive=False, detail=seen.text, cell=gone, rearranged=code)


def _new_cell_above(cell: Cell, mask: Mask) -> Difference:
    """Describe a cell that would be sent with the prompt today, but that the turn never saw."""
    return Difference(
        f"the cell {_name(cell, mask)} is new or changed",
        decisive=cell.kind == "code",
        detail=text_of_cell(cell, mask),
        now=cell.digest,
        cell=CellEdit(before="", after=cell.digest, output=output_digest(cell), cell=cell.id),
    )


def _new_cell_elsewhere(cell: Cell, mask: Mask) -> Difference:
    """Describe a new cell that matters only because the turn read the whole notebook."""
    return Difference(
        "the notebook has new cells",
        decisive=False,
        detail=text_of_cell(cell, mask),
        cell=CellEdit(before="", after=cell.digest, cell=cell.id),
    )


def _changes_in(seen: SeenCell, cell: Cell, mask: Mask, *, is_above: bool) -> Iterator[Difference]:
    """Yield at most one difference: a changed source, a cell not run, or a changed output.

    Outputs count only above the prompt, since Run All has not yet reached the other cells.
    """

    def detail() -> str:
        return diff(seen.text, text_of_cell(cell, mask, with_output=bool(seen.output)))

    output = output_digest(cell) if is_above else None
    change = CellEdit(before=seen.source, after=cell.digest, output=output, cell=seen.id)
    if cell.digest != seen.source:
        noun = "cell" if seen.kind == "code" else "Markdown"
        decisive = seen.read or "code" in (seen.kind, cell.kind)
        what = f"the {noun} {_name(cell, mask)} changed"
        yield Difference(what, decisive=decisive, detail=detail(), now=cell.digest, cell=change)
    elif seen.output and is_above and not cell.has_run:
        yield Difference(f"the cell {_name(cell, mask)} has not run", decisive=False)
    elif seen.output and output:
        shown, errors = likeness_of_outputs(seen.output, output)
        if {shown, errors} == {Likeness.SAME}:
            return
        only_times_differ = Likeness.DIFFERENT not in (shown, errors)
        shown_digest, _, _ = output.partition("/")
        yield Difference(
            f"the output of {_name(cell, mask)} changed",
            decisive=shown == Likeness.DIFFERENT,
            detail=detail(),
            now="" if shown == Likeness.SAME else noise_free_part(shown_digest),
            cell=change,
            derived=True,  # It may only follow from a change to a cell above.
            excuse=Mark.ONLY_TIMES if only_times_differ else None,
        )


def _name(cell: Cell, mask: Mask) -> str:
    """Name a cell for the user by the start of its first line, in quotes."""
    first_line, _, _ = mask(cell.source).strip().partition("\n")
    return f"“{one_line(first_line, _NAME_LENGTH)}”"


def text_of_cell(
    cell: Cell, mask: Mask, *, with_output: bool = False, words: Words = text_of
) -> str:
    """Return a cell's text, masked and shortened, for a recording to keep and to diff."""
    parts = [with_files_named(cell.source.strip())]  # Long base64 becomes a short name.
    if with_output:
        parts.append("\n".join(map(words, visible_outputs(cell))))
    # The first cut only bounds the work of masking.
    masked = [mask(cut_middle(part, 8 * _KEPT_TEXT)) for part in parts if part]
    return "\n".join(cut_middle(part, _KEPT_TEXT) for part in masked)


def _steady_ends(text: str, cell: Cell, blank: Blank) -> str:
    """Return an output's text made steady, and only its two ends if it is long.

    The page, the file and the kernel's log each cut a long text's middle at other places. `blank`
    is given the source because more of the text may be a time if the code reads a clock.
    """
    steady = blank(cut_middle(text, _MAX_BLANKED_TEXT), cell.source)
    if len(steady) < 2 * _JUDGED_TEXT:
        return steady
    return steady[:_JUDGED_TEXT] + steady[-_JUDGED_TEXT:]
