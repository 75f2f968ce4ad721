"""Compares what a cell showed before with what it shows from a clean start."""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..document.cell_log import MAX_TEXT
from ..document.cells import Cell
from ..outputs.collecting import Output, best_text, picture_in, text_of, words_for
from ..outputs.pages import MAX_HTML
from ..text import without_controls
from ..tools.noise import Likeness, likeness, steady_digest
from ..turns.turn import Image
from .drawings import checksum_of_drawing

_EXCERPT_LINES = 4
_EXCERPT_WIDTH = 80
_END_LENGTH = MAX_TEXT // 4  # How much is compared at each end of a text that may be cut.
_MAY_BE_CUT = MAX_TEXT * 0.9  # A text of this length may have lost its middle.
_HTML_MAY_BE_CUT = MAX_HTML * 0.9
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:float|u?int)\d+\(([^()]*)\)")
_LONG_FRACTION = re.compile(r"(?<![\w.])\d+\.\d{13,}(?:e[-+]?\d+)?")
_PROGRESS_BAR = re.compile(r"^.*\d%\|.*\| *\d+/\d+ \[.*\]$\n?", re.MULTILINE)
_SPACE_IN_AN_ARRAY = re.compile(r"(?<=\[)\s+|\s+(?=[,\]])")


@dataclass(frozen=True)
class Earlier:
    """A notebook's results at some time, by the ids of its cells."""

    when: str  # For the report, such as "as saved".
    outputs: Mapping[str, Sequence[Output]]
    whole: bool = True  # False if long texts have lost their middles.


@dataclass(frozen=True)
class CellResult:
    """What a cell showed, in the form in which it is compared."""

    text: str
    checksums: list[int]  # Of its pictures, which a page does not always send.
    pictures: list[Image]


@dataclass(frozen=True)
class ChangedResult:
    """A difference between a cell's earlier result, from the time `when`, and its new one."""

    cell: Cell
    when: str
    old: CellResult
    new: CellResult
    only_times: bool  # They differ only in times, dates or paths.

    @property
    def in_pictures(self) -> bool:
        return self.old.checksums != self.new.checksums


def changes_in(
    outputs: Mapping[Cell, list[Output]], earlier: Sequence[Earlier]
) -> Iterator[ChangedResult]:
    """Yield each way in which a cell's new outputs differ from its earlier ones.

    Where a cell had the same result at two earlier times, only the first is reported.
    """
    for cell, new_outputs in outputs.items():
        reported: list[CellResult] = []
        for then in earlier:
            if cell.id not in then.outputs:
                continue
            old = _result_of(then.outputs[cell.id], whole=then.whole)
            new = _result_of(new_outputs, whole=then.whole)
            alike = _likeness(old, new, cell, whole=then.whole)
            is_reported = any(
                _likeness(old, other, cell, whole=False) == Likeness.SAME for other in reported
            )
            if alike != Likeness.SAME and not is_reported:
                reported.append(old)
                yield ChangedResult(
                    cell, then.when, old, new, only_times=alike == Likeness.BUT_FOR_TIMES
                )


def compared_in_part(
    outputs: Mapping[Cell, list[Output]], earlier: Sequence[Earlier]
) -> Iterator[Cell]:
    """Yield the cells that may differ from an earlier result in a part that was not kept."""
    not_whole = {cell_id for then in earlier if not then.whole for cell_id in then.outputs}
    for cell, new_outputs in outputs.items():
        if cell.id in not_whole:
            compared = _result_of(new_outputs, whole=False)
            if len(compared.text) >= _MAY_BE_CUT or compared != _result_of(new_outputs, whole=True):
                yield cell


def excerpts(old: str, new: str) -> tuple[str, str]:
    """Return a few lines of each text, around the first place where they differ."""
    old_lines = _with_plain_numbers(old).split("\n")
    new_lines = _with_plain_numbers(new).split("\n")
    # The widths of a table's columns may change in every line, so lines are compared by words.
    row = _first_difference([*map(str.split, old_lines)], [*map(str.split, new_lines)])
    column = _first_difference("".join(old_lines[row : row + 1]), "".join(new_lines[row : row + 1]))
    top = max(0, row - 1)
    left = max(0, column - _EXCERPT_WIDTH // 2) if column >= _EXCERPT_WIDTH - 10 else 0
    return _excerpt(old_lines, top, left), _excerpt(new_lines, top, left)


def _first_difference(one: Sequence[object], other: Sequence[object]) -> int:
    """Return the first index at which they differ, or else the length of the shorter."""
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)


def _excerpt(lines: list[str], top: int, left: int) -> str:
    """Cut a window out of the lines, with an ellipsis wherever something is left out."""
    right = left + _EXCERPT_WIDTH
    shown = ["…"] if top else []
    for line in lines[top : top + _EXCERPT_LINES]:
        before = "…" if left else ""
        after = "…" if len(line) > right else ""
        shown.append(before + line[left:right] + after)
    if len(lines) > top + _EXCERPT_LINES:
        shown.append("…")
    return "\n".join(shown)


def _result_of(outputs: Sequence[Output], *, whole: bool) -> CellResult:
    """Gather a cell's outputs into one text and its pictures.

    stderr, progress bars and what `auggie.ask` shows of its turn are left out. Printed text is
    joined first, because it is split into outputs differently from run to run. Unless `whole`,
    only as much of a display counts as a page sends.
    """
    printed = "".join(each["text"] for each in outputs if each.get("name") == "stdout")
    printed = text_of({"output_type": "stream", "text": printed})
    texts = [_PROGRESS_BAR.sub("", printed).strip("\n")]
    checksums = []
    pictures = []
    for output in outputs:
        if "auggie" in (output.get("metadata") or {}):
            continue
        data = output.get("data", {})
        drawing = checksum_of_drawing(data, whole=whole)
        picture = picture_in(output)
        if drawing is not None:  # First, since JupyterLab adds a picture to a plotly chart.
            checksums.append(drawing)
            texts.append(words_for(data))
        elif picture is not None:
            encoded = "".join(picture.split())
            checksums.append(output.get("checksum") or zlib.adler32(encoded.encode()))
            mime = "image/png" if "image/png" in data else "image/jpeg"
            if encoded:  # A page may send only the checksum.
                pictures.append(Image(encoded, mime))
        elif output.get("output_type") == "error":
            texts.append(f"{output.get('ename')}: {output.get('evalue')}")
        elif data:
            is_uncut = whole or len(str(data.get("text/html"))) < _HTML_MAY_BE_CUT
            texts.append(without_controls(best_text(data, in_full=is_uncut)))
    return CellResult("\n".join(filter(None, texts)), checksums, pictures)


def _with_plain_numbers(text: str) -> str:
    """Rewrite a text's numbers in one form, so that they are compared by value.

    Releases of NumPy write the same number in different ways, and space arrays differently.
    """
    bare = _NUMPY_SCALAR.sub(r"\1", text)
    rounded = _LONG_FRACTION.sub(lambda found: f"{float(found[0]):.12g}", bare)
    return _SPACE_IN_AN_ARRAY.sub("", rounded)


def _likeness(old: CellResult, new: CellResult, cell: Cell, *, whole: bool) -> Likeness:
    """Say how alike two results of a cell are, apart from known noise.

    Unless `whole`, a long text may have lost its middle, so only its two ends are compared.
    """

    def digest(result: CellResult) -> str:
        text = _with_plain_numbers(result.text)
        if not whole and len(text) >= _MAY_BE_CUT:
            text = text[:_END_LENGTH] + text[-_END_LENGTH:]
        return steady_digest(lambda blank: (blank(text, cell.source), result.checksums))

    return likeness(digest(old), digest(new))
