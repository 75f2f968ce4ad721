"""What a turn changed, in few words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_MOST_NAMED = 8


@dataclass(frozen=True)
class Deed:
    """One thing that a turn did, in the words of its footer, as in "changed `df` in place"."""

    verb: str  # "changed"
    what: str  # "`df`"
    manner: str = ""  # " in place"
    detail: str = ""  # ": 10 → 8 rows". A deed that has one is never joined with others.


def folded(deeds: Iterable[Deed]) -> list[str]:
    """Return the deeds as phrases, joining those of one verb, as in "made `i`, `p` and `r`"."""
    groups: dict[Deed, list[str]] = {}  # The `what`s of each phrase, by a deed that words it.
    for deed in dict.fromkeys(deeds):
        phrase = deed if deed.detail else Deed(deed.verb, what="", manner=deed.manner)
        groups.setdefault(phrase, []).append(deed.what)
    return [
        f"{phrase.verb} {_listed(things)}{phrase.manner}{phrase.detail}"
        for phrase, things in groups.items()
    ]


def _listed(things: Sequence[str]) -> str:
    """Join names as in "a, b and c". A long list ends in a count of the rest."""
    if len(things) > _MOST_NAMED:
        things = [*things[: _MOST_NAMED - 1], f"{len(things) - _MOST_NAMED + 1:,} more"]
    *others, last = things
    return f"{', '.join(others)} and {last}" if others else last
