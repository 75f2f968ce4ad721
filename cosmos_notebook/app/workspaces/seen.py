"""The cells that a turn has seen, against the notebook as it is now."""

import re
from collections.abc import Iterator, Set
from zlib import adler32

from ...digests import digest
from ...document.cells import Cell, Snapshot
from ...document.excerpts import Mask, visible_outputs
from ...outputs.collecting import picture_in, text_of
from ...text import cut_middle, one_line
from ...tools.noise import without_noise
from ...tools.previews import diff
from ...tools.workspace import Difference, Seen, SeenCell

_JUDGED_TEXT = 3000
_KEPT_TEXT = 1000
_WARNING = re.compile(r"^.*\b\w*Warning: .*(?:\n(?!.*Warning: )(?:\s.*)?$)*", re.MULTILINE)


def output_digest(cell: Cell) -> str | None:
    """Two digests: of what it shows, and of stderr, which often has one-time messages."""
    if cell.kind != "code" or cell.is_prompt or cell.outputs is None or not cell.has_run:
        return None
    printed = list[str]()
    shown = list[str]()
    errors = list[str]()
    for output in visible_outputs(cell):
        if output.get("output_type") == "stream":
            (errors if output.get("name") == "stderr" else printed).append(text_of(output))
        elif output.get("output_type") == "error":
            shown.append(without_noise(f"{output.get('ename')} {output.get('evalue')}"))
        elif (picture := picture_in(output)) is not None:
            # A page gives the checksum, in place of a picture that will not be sent.
            shown.append(str(output.get("checksum") or adler32("".join(picture.split()).encode())))
        else:
            shown.append(_ends(text_of(output), cell))
    main = _ends("\n".join(printed), cell)
    rest = _ends(_WARNING.sub("", "\n".join(errors)), cell)
    return f"{digest(main, shown)[:16]}/{digest(rest)[:8]}"


def has_changed(seen: SeenCell | None, cell: Cell) -> bool:
    return not seen or seen.source != cell.digest or seen.output not in (None, output_digest(cell))


def as_seen(cell: Cell, mask: Mask, *, shown: bool, read: bool, below: bool) -> SeenCell:
    """Run All has not reached the cells below, so their outputs say nothing."""
    output = output_digest(cell) if shown and not below else None
    return SeenCell(
        cell.lasting_id, cell.kind, cell.digest, output, _text(cell, mask, output), read, below
    )


def match(then: Seen, snapshot: Snapshot) -> list[Cell | None]:
    """Each cell as it is now: by its id, or else by its source, the nearest to the prompt first."""
    found = [snapshot.with_id(seen.id) for seen in then.cells]
    above = snapshot.above
    taken = {*found, snapshot.here}
    by_source: dict[str, list[Cell]] = {}
    for cell in [*snapshot.cells[len(above) :][::-1], *above]:
        if cell not in taken:
            by_source.setdefault(cell.digest, []).append(cell)
    for at, seen in reversed(list(enumerate(then.cells))):
        twins = by_source.get(seen.source)
        same_id = found[at]
        # VS Code's ids go with a place, so the source is the better witness.
        if twins and (same_id is None or same_id.digest != seen.source):
            found[at] = twins.pop()
    return [None if cell is snapshot.here else cell for cell in found]


def differences(
    then: Seen,
    found: list[Cell | None],
    snapshot: Snapshot,
    expected: list[Cell],
    proposed: Set[str],
    mask: Mask,
) -> Iterator[Difference]:
    """What a runner cannot show is no difference."""
    whole = snapshot.source != "kernel"
    above = set(snapshot.above)
    for seen, cell in zip(then.cells, found, strict=True):
        if cell and (cell in above or seen.read):
            yield from _changes_in(seen, cell, cell in above, mask)
        elif whole or (seen.kind == "code" and seen.output and not seen.below):
            yield Difference("a cell that it was shown is gone", False, seen.text)
    sent = [c for seen, c in zip(then.cells, found, strict=True) if c in expected and not seen.read]
    if sent != [cell for cell in expected if cell in sent]:
        yield Difference("the cells above are in another order", then.whole)
    matched = {*found, snapshot.here}

    def is_new(cell: Cell) -> bool:
        """What a turn has added is part of the conversation."""
        return not (cell in matched or cell.origin or cell.source.strip() in proposed)

    for cell in filter(is_new, expected):
        if then.whole or (cell.kind == "code" and cell.has_run):
            what = f"the cell {_name(cell, mask)} is new or changed"
            yield Difference(what, cell.kind == "code", _text(cell, mask, None))
    if then.read_all and then.whole and whole:
        unread = [c for c in snapshot.cells if is_new(c) and c not in expected and not c.is_prompt]
        for cell in (cell for cell in unread if not cell.says_nothing):
            yield Difference("the notebook has new cells", False, _text(cell, mask, None))


def _changes_in(seen: SeenCell, cell: Cell, above: bool, mask: Mask) -> Iterator[Difference]:
    now = output_digest(cell) if seen.output and above else None
    unrun = bool(seen.output) and above and not cell.has_run
    if cell.digest == seen.source and not unrun and now in (None, seen.output):
        return
    name = _name(cell, mask)
    detail = diff(seen.text, _text(cell, mask, seen.output))
    if cell.digest != seen.source:
        what = f"the {'cell' if seen.kind == 'code' else 'Markdown'} {name} changed"
        yield Difference(what, seen.read or "code" in (seen.kind, cell.kind), detail)
    elif unrun:
        yield Difference(f"the cell {name} has not run", False)
    elif seen.output and now:
        decisive = now.split("/")[0] != seen.output.split("/")[0]
        yield Difference(f"the output of {name} changed", decisive, detail)


def _name(cell: Cell, mask: Mask) -> str:
    return "“" + one_line(mask(cell.source).strip().partition("\n")[0], 40) + "”"


def _text(cell: Cell, mask: Mask, with_output: object) -> str:
    outputs = [o for o in visible_outputs(cell) if with_output]
    parts = [cell.source.strip(), "\n".join(map(text_of, outputs))]
    return "\n".join(
        cut_middle(mask(cut_middle(p, 8 * _KEPT_TEXT)), _KEPT_TEXT) for p in parts if p
    )


def _ends(text: str, cell: Cell) -> str:
    """Sources cut a long text at different places."""
    steady = without_noise(cut_middle(text, 4 * _JUDGED_TEXT + 5000), cell.source)
    return (
        steady if len(steady) < 2 * _JUDGED_TEXT else steady[:_JUDGED_TEXT] + steady[-_JUDGED_TEXT:]
    )
