"""Compares what a cell showed before with what it shows from a clean start."""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..document.cell_log import MAX_TEXT
from ..document.cells import Cell
from ..outputs.collecting import Output, picture_in, text_of
from ..tools.noise import Likeness, likeness, steady_digest
from ..turns.turn import Image

_EXCERPT_LENGTH = 200
_END_LENGTH = MAX_TEXT // 4  # How much is compared at each end of a text that may be cut.
_MAY_BE_CUT = MAX_TEXT * 0.9  # A text of this length may have lost its middle.
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:float|u?int)\d+\(([^()]*)\)")
_LONG_FRACTION = re.compile(r"(?<![\w.])\d+\.\d{13,}(?:e[-+]?\d+)?")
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
        new = _result_of(new_outputs)
        reported: list[CellResult] = []
        for then in earlier:
            if cell.id not in then.outputs:
                continue
            old = _result_of(then.outputs[cell.id])
            alike = _likeness(old, new, cell, whole=then.whole)
            is_reported = any(
                _likeness(old, other, cell, whole=False) == Likeness.SAME for other in reported
            )
            if alike != Likeness.SAME and not is_reported:
                reported.append(old)
                yield ChangedResult(
                    cell, then.when, old, new, only_times=alike == Likeness.BUT_FOR_TIMES
                )


def excerpts(old: str, new: str) -> tuple[str, str]:
    """Return a short piece of each text, from shortly before the first place where they differ."""
    old = re.sub(" +", " ", _with_plain_numbers(old))
    new = re.sub(" +", " ", _with_plain_numbers(new))
    shorter = min(len(old), len(new))
    first_difference = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    start = max(0, first_difference - _EXCERPT_LENGTH // 2)
    end = start + _EXCERPT_LENGTH

    def excerpt(text: str) -> str:
        before = "…" if start else ""
        after = "…" if len(text) > end else ""
        return before + text[start:end].replace("\n", " ↵ ") + after

    return excerpt(old), excerpt(new)


def _result_of(outputs: Sequence[Output]) -> CellResult:
    """Gather a cell's outputs into one text and its pictures.

    stderr is left out, since it holds warnings and progress bars. Printed text is joined first,
    because it is split into outputs differently from run to run.
    """
    printed = "".join(each["text"] for each in outputs if each.get("name") == "stdout")
    texts = [text_of({"output_type": "stream", "text": printed})]
    checksums = []
    pictures = []
    for output in outputs:
        picture = picture_in(output)
        if picture is not None:
            data = "".join(picture.split())
            checksums.append(output.get("checksum") or zlib.adler32(data.encode()))
            mime = "image/png" if "image/png" in output["data"] else "image/jpeg"
            if data:  # A page may send only the checksum.
                pictures.append(Image(data, mime))
        elif output.get("output_type") == "error":
            texts.append(f"{output.get('ename')}: {output.get('evalue')}")
        elif output.get("output_type") != "stream":
            texts.append(text_of(output))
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
