"""All that format 2 left out of a text before it took its digest."""

import os
import re
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache

from ....text import without_hex_numbers

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d| [AP]M)?"
_DAY_FORMS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d"]
_DAY_FORMS += ["%a, %d %b %Y", "%d %b %Y", "%d %B %Y", "%B %d, %Y", "%b %d, %Y", "%a %b %d"]
_UNIT = r"(?:[nµμum]?s|secs?|seconds?|min(?:ute)?s?|it/s|s/it)"
_NUMBER = r"(?<![\w.])\d[\d,]*+(?:\.\d++)?(?:e-?\d++)?"
# A clock time is data when it follows a day that is not today.
_TIME = r"(?<![\w:.+-])(?<!\d[-/]\d\d )(?<!/\d{4} )(?<!days )(?=\d\d?:\d\d(?:[:\s\]<]|$))"
_PATTERNS = [
    r"The \S+ extension is already loaded. To reload it, use:\s+%reload_ext \S+",
    rf"{_TIME}(?=\d+:\d\d:\d\d)(?!\d+:[03]0:00){_CLOCK}",
    r"(?m)^(?:CPU times|Wall time|The slowest run took|.{0,60} per loop \().*",
    r"(?<![\w:/.])(?:[A-Z]:\\(?:[^\\\s]++\\)++|~?/(?:[^/\s'\"]++/)++)",
    r"\bIn ?\[\d+\]|<ipython-input-[^>]*>|\b\d{6,}\.py\b|\btmp[a-z0-9_]{8}\b",
]
_NOISE = [re.compile(each) for each in _PATTERNS]
# "120 ms" and "time: 12.5" may be data. They are noise from code that reads a clock, and on a line
# that is worded as a timing.
_DURATION = re.compile(
    rf"(?im){_NUMBER} ?{_UNIT}\b|{_TIME}{_CLOCK}"
    rf"|(?:\b|_)(?:took|elapsed|duration|runtime|time|seconds)(?: time| taken)?\W{{1,30}}{_NUMBER}"
)
_TIMING_LINE = re.compile(
    r"(?i)\b(?:took|elapsed|eta|epoch|time taken|it/s|s/it|in \d+\.\d+ ?(?:m?s|secs?|seconds))\b"
    r"|\d ?[mµu]?s/\w|\?it/s|\[[\d:]+<|\b(?:done|finished|completed|loaded|trained) in\b"
    r"|\b(?:execution|training|fit|score|running|wall|cpu|query)[ _]time\b"
)
_READS_A_CLOCK = re.compile(
    r"\b(?:time|time_ns|perf_counter\w*|monotonic\w*|process_time|default_timer|timeit|now|utcnow"
    r"|today|ctime)\(|\btime\.strftime\(|^\s*%%?(?:time|timeit|prun)\b",
    re.MULTILINE,
)
_SET = re.compile(r"\{([^{}:]{1,5000})\}")


def as_format_2_had_it(text: str, source: str, today: date) -> str:
    """Return `text` without all that format 2 took for noise, and with its sets sorted.

    Noise is the dates around `today`, clock times, durations, addresses, folders and execution
    counts. `source` is the code that printed the text.
    """
    with suppress(OSError):
        folder = os.getcwd()  # noqa: PTH109
        if len(folder) > 1:  # Not the root, which would match every slash.
            text = text.replace(folder + os.sep, "…").replace(folder, "…")
    text = _moments_around(today).sub("…", without_hex_numbers(text))
    for pattern in _NOISE:
        text = pattern.sub("…", text)
    is_timed = _READS_A_CLOCK.search(source)
    text = "\n".join(
        _DURATION.sub("…", line) if is_timed or _TIMING_LINE.search(line) else line
        for line in text.split("\n")
    )
    text = _SET.sub(lambda found: str(sorted(map(str.strip, found[1].split(",")))), text)
    return " ".join(text.replace("…", " ").split())


@lru_cache(maxsize=8)
def _moments_around(today: date) -> re.Pattern[str]:
    """Make a pattern for yesterday, today or tomorrow in any usual form, with an optional time."""
    days = [today + timedelta(offset) for offset in (-1, 0, 1)]
    forms = [re.escape(day.strftime(form)) for day in days for form in _DAY_FORMS]
    # A day's leading zero may also be a space, or be missing.
    forms = [form.replace("\\ 0", "\\ [ 0]?") for form in forms]
    # As in the repr of a datetime.
    forms += [rf"{day.year}, {day.month}, {day.day}(?:, \d+)*" for day in days]
    # A Unix time, whose leading digits are within a million seconds of today's.
    seconds = (today - date(1970, 1, 1)).days * 86_400
    forms += [rf"{seconds // 10**6 + step}\d{{6}}(?:\.\d+)?" for step in (-1, 0, 1)]
    return re.compile(rf"\b(?:{'|'.join(forms)})(?:[ T]{_CLOCK})?(?!\d)")
