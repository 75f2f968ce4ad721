"""What a turn changed, in few words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_MOST_NAMED = 8


@dataclass(frozen=True)
class Deed:
    """As in "changed", "`df`" and " in place". One with a `detail` is told by itself."""

    verb: str
    what: str
    manner: str = ""
    detail: str = ""


def folded(deeds: Iterable[Deed]) -> list[str]:
    """Like goes with like, as in "made `i`, `p` and `r`"."""
    groups: dict[Deed, list[str]] = {}
    for each in dict.fromkeys(deeds):
        kind = each if each.detail else Deed(each.verb, "", each.manner)
        groups.setdefault(kind, []).append(each.what)
    return [
        f"{kind.verb} {_listed(things)}{kind.manner}{kind.detail}"
        for kind, things in groups.items()
    ]


def _listed(things: Sequence[str]) -> str:
    if len(things) > _MOST_NAMED:
        things = [*things[: _MOST_NAMED - 1], f"{len(things) - _MOST_NAMED + 1:,} more"]
    *others, last = things
    return f"{', '.join(others)} and {last}" if others else last
