"""Blanks out what differs from one run of the same code to the next."""

import os
import re
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache

from .text import without_addresses

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d| [AP]M)?"
_DAY_FORMS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d"]
_DAY_FORMS += ["%a, %d %b %Y", "%d %b %Y", "%d %B %Y", "%B %d, %Y", "%b %d, %Y", "%a %b %d"]
_UNIT = r"(?:[nµμum]?s|secs?|seconds?|min(?:ute)?s?|it/s|s/it)"
_NUMBER = r"(?<![\w.])\d[\d,]*+(?:\.\d++)?(?:e-?\d++)?"
_PATTERNS = [
    r"The \S+ extension is already loaded. To reload it, use:\s+%reload_ext \S+",
    # A clock time is data when it follows a day that is not today.
    rf"(?<![\w:.+-])(?<!\d[-/]\d\d )(?<!/\d{{4}} )(?=\d\d?:\d\d[:\s\]<]|\d\d?:\d\d$){_CLOCK}",
    r"(?m)^(?:CPU times|Wall time|The slowest run took|.{0,60} per loop \().*",
    rf"{_NUMBER} ?{_UNIT}\b",
    rf"(?i)\b(?:took|elapsed|duration|runtime|time|seconds)(?: time| taken)?[:= ]++{_NUMBER}",
    r"(?<![\w:/.])(?:[A-Z]:\\(?:[^\\\s]++\\)++|~?/(?:[^/\s'\"]++/)++)",
    r"\bIn ?\[\d+\]|<ipython-input-[^>]*>|\b\d{6,}\.py\b|\btmp[a-z0-9_]{8}\b",
]
_NOISE = [re.compile(each) for each in _PATTERNS]
_SET = re.compile(r"\{([^{}:]{1,5000})\}")


def without_noise(text: str) -> str:
    """Today's dates, clock times, durations, addresses, folders, counts and the order of sets."""
    with suppress(OSError):
        folder = os.getcwd()  # noqa: PTH109
        text = text.replace(folder + os.sep, "…").replace(folder, "…") if len(folder) > 1 else text
    text = _moments_around(date.today()).sub("…", without_addresses(text))
    for pattern in _NOISE:
        text = pattern.sub("…", text)
    text = _SET.sub(lambda found: str(sorted(map(str.strip, found[1].split(",")))), text)
    return " ".join(text.replace("…", " ").split())


@lru_cache(maxsize=1)
def _moments_around(today: date) -> re.Pattern[str]:
    days = [today + timedelta(offset) for offset in (-1, 0, 1)]
    forms = [re.escape(day.strftime(form)) for day in days for form in _DAY_FORMS]
    forms = [form.replace("\\ 0", "\\ [ 0]?") for form in forms]
    forms += [rf"{day.year}, {day.month}, {day.day}(?:, \d+)*" for day in days]
    seconds = (today - date(1970, 1, 1)).days * 86_400
    forms += [rf"{seconds // 10**6 + step}\d{{6}}(?:\.\d+)?" for step in (-1, 0, 1)]
    return re.compile(rf"\b(?:{'|'.join(forms)})(?:[ T]{_CLOCK})?(?!\d)")
