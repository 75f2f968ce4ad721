"""Compares two outputs of the same code.

Known noise, such as a memory address, differs from one run to the next and is no difference.
"Times" are dates, times, durations and paths. They may be noise, or may be the very result. We
cannot tell, so a difference in them alone has a `Likeness` of its own.

A steady digest has the form `exact~without known noise~without times`.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from ..digests import digest
from ..text import without_addresses

# Blanks the noise out of a text. Its second argument is the code that printed the text.
Blank = Callable[[str, str], str]

_KNOWN = [
    r"The \S+ extension is already loaded. To reload it, use:\s+%reload_ext \S+",
    r"(?m)^(?:CPU times: |Wall time: |The slowest run took |.{0,60} per loop \().*",
    r"\bIn ?\[\d+\]|<ipython-input-[^>]*>|\S*ipykernel_\d+[/\\]\d+\.py\b|\btmp[a-z0-9_]{8}\b",
    r"(?<![^\s'\"])[^\s'\"]*[/\\](?:site-packages|dist-packages|python3\.\d+)[/\\]",
    r"\[[\d:]+(?:<[\d:?]+)?, *[\d.?]+\w{0,8}/\w{1,8}",  # tqdm
    r"(?:\d+s (?:- )?)?\d+[mµu]?s/(?:step|epoch)\b",  # Keras
]
_KNOWN_NOISE = [re.compile(each) for each in _KNOWN]
_OF_STATSMODELS = re.compile(r"\bDate:\D{1,40}\d\d \w{3} \d{4}|\bTime:\D{1,40}\d\d:\d\d:\d\d")
_SET = re.compile(r"\{([^{}:]{1,5000})\}")

_NUMBER = r"(?<![\w.])\d[\d,]*+(?:\.\d++)?(?:e-?\d++)?"
_UNIT = r"(?:[nµμum]?s|secs?|seconds?|min(?:ute)?s?|h|hours?|days?|weeks?|it/s|s/it)"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_TIME_PATTERNS = [
    r"(?<!\d)(?:\d{4}[-/]\d\d?[-/]\d\d?T?|\d\d?/\d\d?/\d{2,4}|\d\d?\.\d\d?\.\d{4})",
    rf"\b{_WEEKDAY}(?:\d\d? {_MONTH},? \d{{4}}|{_MONTH} \d\d?\b(?:, \d{{4}})?)",
    r"(?<=\bdate)(?:time)?\(\d{4}(?:, \d+){2,6}",
    r"(?<![\w:.])\d{1,3}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d| [AP]M)?(?!\d)",
    rf"(?!\d{{3}}0s){_NUMBER} ?{_UNIT}\b",  # But not the 1980s.
    rf"(?i)\b(?:took|elapsed|(?:execution|training|fit|score|run)[ _]?time)\W{{1,30}}{_NUMBER}",
    r"(?<![\w:/.<])(?:[A-Z]:\\(?:[^\\\s]++\\)++|~?/(?:[^/\s'\"<>]++/)++)",
]
_TIMES = [re.compile(each) for each in _TIME_PATTERNS]
_READS_A_CLOCK = re.compile(
    r"\b(?:time|time_ns|perf_counter\w*|monotonic\w*|process_time|default_timer|timeit)\("
)
_READING_OF_A_CLOCK = re.compile(
    rf"(?i)\b(?:duration|time|seconds)(?: taken)?\W{{1,30}}{_NUMBER}|\b\d{{10}}\.\d+"
)


class Likeness(Enum):
    SAME = auto()
    BUT_FOR_TIMES = auto()
    DIFFERENT = auto()


def steady_digest(parts: Callable[[Blank], object]) -> str:
    """Digest an output three times: as it is, without known noise, and without times too.

    `parts` returns what to digest, with the given function applied to its texts. The working
    folder's path counts as noise, so only the exact digest of a text is the same in every folder.
    """
    blanks = (_as_it_is, without_known_noise, without_times)
    return "~".join(digest(parts(blank))[:12] for blank in blanks)


def likeness(then: str, now: str) -> Likeness:
    """Compare two steady digests, part by part. A plain digest has only the first part."""
    alike = [one == other for one, other in zip(then.split("~"), now.split("~"), strict=False)]
    if any(alike[:2]):  # Exactly, or without known noise.
        return Likeness.SAME
    return Likeness.BUT_FOR_TIMES if any(alike) else Likeness.DIFFERENT


def likeness_of_outputs(then: str, now: str) -> list[Likeness]:
    """Compare two digests of a cell's outputs, which have the form `shown/stderr`.

    Returns the likeness of what the cell shows, and then that of its stderr.
    """
    return [likeness(*pair) for pair in zip(then.split("/"), now.split("/"), strict=True)]


def noise_free_part(steady: str) -> str:
    """Return the part of a steady digest that ignores known noise. A plain digest is kept whole."""
    parts = steady.split("~")
    return parts[1] if len(parts) > 1 else steady


def with_other_times(steady: str) -> str:
    """Return a steady digest that compares with this one as `BUT_FOR_TIMES`."""
    return "?~?~" + steady.split("~")[-1]


def without_known_noise(text: str, _source: str = "") -> str:
    """Blank out known noise and each "…", sort printed sets, and collapse white space."""
    text = without_addresses(text)
    for folder in _names_of_working_folder():
        text = re.sub(rf"{re.escape(folder)}(?:[/\\]|(?![\w.-]))", " ", text)
    for pattern in _KNOWN_NOISE:
        text = pattern.sub(" ", text)
    if "Dep. Variable:" in text:  # A statsmodels summary, which says when it was made.
        text = _OF_STATSMODELS.sub(" ", text)
    text = _SET.sub(_with_items_sorted, text)
    return " ".join(text.replace("…", " ").split())


def without_times(text: str, source: str = "") -> str:
    """Blank out known noise and times. More counts as a time if the `source` reads a clock."""
    text = without_known_noise(text)
    for pattern in _TIMES:
        text = pattern.sub(" ", text)
    if _READS_A_CLOCK.search(source):
        text = _READING_OF_A_CLOCK.sub(" ", text)
    return " ".join(text.split())


def _with_items_sorted(printed_set: re.Match[str]) -> str:
    items = printed_set[1].split(",")
    return str(sorted(map(str.strip, items)))


def _as_it_is(text: str, _source: str) -> str:
    return text


def _names_of_working_folder() -> list[str]:
    """Return the working folder in full, and with `~` as a traceback shortens it.

    The root is left out, since it starts every path.
    """
    with suppress(OSError, RuntimeError):
        folder = Path.cwd()
        names = [str(folder)] if folder != folder.parent else []
        if folder.is_relative_to(Path.home()) and folder != Path.home():
            names.append(f"~{os.sep}{folder.relative_to(Path.home())}")
        return names
    return []
