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

_EXCERPT = 200
_END = MAX_TEXT // 4
_NUMPY_SCALAR = re.compile(r"\bnp\.(?:float|u?int)\d+\(([^()]*)\)")
_FRACTION = re.compile(r"(?<![\w.])\d+\.\d{13,}(?:e[-+]?\d+)?")
_SPACE_IN_AN_ARRAY = re.compile(r"(?<=\[)\s+|\s+(?=[,\]])")


@dataclass(frozen=True)
class Earlier:
    """A notebook's results at some time, by the ids of its cells."""

    when: str
    outputs: Mapping[str, Sequence[Output]]
    whole: bool = True  # False if long texts have lost their middles.


@dataclass(frozen=True)
class Result:
    text: str
    checksums: list[int]  # Of its pictures, which a page does not always send.
    pictures: list[Image]


@dataclass(frozen=True)
class Change:
    cell: Cell
    when: str
    old: Result
    new: Result
    only_times: bool

    @property
    def in_pictures(self) -> bool:
        return self.old.checksums != self.new.checksums


def changes_in(
    outputs: Mapping[Cell, list[Output]], earlier: Sequence[Earlier]
) -> Iterator[Change]:
    for cell, now in outputs.items():
        new = _result_of(now)
        compared: list[Result] = []
        for then in (each for each in earlier if cell.id in each.outputs):
            old = _result_of(then.outputs[cell.id])
            alike = _likeness(old, new, cell, whole=then.whole)
            is_told = any(_likeness(old, c, cell, whole=False) == Likeness.SAME for c in compared)
            if alike != Likeness.SAME and not is_told:
                compared.append(old)
                yield Change(cell, then.when, old, new, alike == Likeness.BUT_FOR_TIMES)


def excerpts(old: str, new: str) -> tuple[str, str]:
    """Both from shortly before the first place where they part."""
    old, new = (re.sub(" +", " ", _by_value(each)) for each in (old, new))
    unequal = (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    parting = next(unequal, min(len(old), len(new)))
    start = max(0, parting - _EXCERPT // 2)

    def excerpt(text: str) -> str:
        before = "…" if start else ""
        after = "…" if len(text) > start + _EXCERPT else ""
        return before + text[start : start + _EXCERPT].replace("\n", " ↵ ") + after

    return excerpt(old), excerpt(new)


def _result_of(outputs: Sequence[Output]) -> Result:
    """Without stderr, which holds warnings and progress bars. Printed text comes in any pieces."""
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
            pictures += [Image(data, mime)] if data else []
        elif output.get("output_type") == "error":
            texts.append(f"{output.get('ename')}: {output.get('evalue')}")
        elif output.get("output_type") != "stream":
            texts.append(text_of(output))
    return Result("\n".join(filter(None, texts)), checksums, pictures)


def _by_value(text: str) -> str:
    """Releases of NumPy write the same number in different ways, and space arrays differently."""
    bare = _NUMPY_SCALAR.sub(r"\1", text)
    rounded = _FRACTION.sub(lambda found: f"{float(found[0]):.12g}", bare)
    return _SPACE_IN_AN_ARRAY.sub("", rounded)


def _likeness(old: Result, new: Result, cell: Cell, *, whole: bool) -> Likeness:
    def digest(result: Result) -> str:
        text = _by_value(result.text)
        if not whole and len(text) >= MAX_TEXT * 0.9:
            text = text[:_END] + text[-_END:]
        return steady_digest(lambda blank: (blank(text, cell.source), result.checksums))

    return likeness(digest(old), digest(new))
