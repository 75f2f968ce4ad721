"""Puts back what a model was not shown of a text that it has rewritten, or refuses the rewrite."""

import re
from dataclasses import dataclass

from ..masking.known import MASK
from ..masking.patterns import mask_secrets
from ..text import CUT_MARKER
from ..turns.actions import Replacement
from ..turns.refusal import Refusal

_NAMED_MASK = re.compile(r"(\b\w++|\A)(\W*?)\*\*\*")
_LONE_MASK = re.compile(r"(?<![\w*])\*\*\*(?![\w*])")
_LIKE_A_KEY = "q7Zx81Kw43Lm95Pd26Rt"
_UNCLEAR = (
    "That has secrets, shown as ***, and this edit leaves it unclear which goes where. "
    "Keep each *** after the same word, or ask the user to make the change."
)
_NO_ORIGINAL = (
    "*** stands for a secret that you were not shown, and here it would be written as it is. "
    "Read the secret from where it is kept, or write a placeholder such as <password>."
)
_CUT = (
    "That holds the marker of a text that was cut short for you, so its middle would be lost. "
    "Read it whole first, or ask the user to make the change."
)


@dataclass(frozen=True)
class _Hidden:
    """A secret, and where its mask starts in the masked text."""

    at: int
    secret: str


def restored(edited: str, source: str, masked: str) -> str:
    """`edited` is the model's rewrite of `source`, which it was shown as `masked`."""
    if len(CUT_MARKER.findall(edited)) > len(CUT_MARKER.findall(source)):
        raise Refusal(_CUT)
    if MASK not in edited:
        return edited
    if masked != source:
        return _with_secrets(edited, source, masked)
    if _masks_in_place_of_secrets(edited) > _masks_in_place_of_secrets(source):
        raise Refusal(_NO_ORIGINAL)
    return edited


def restored_replacement(edit: Replacement, source: str, masked: str) -> Replacement:
    if MASK not in edit.old or masked == source:
        return Replacement(edit.old, restored(edit.new, source, masked))
    if masked.count(edit.old) != 1:
        raise Refusal("The old text is not there exactly once. Give it as you read it.")
    hidden = _hidden_in(source, masked)
    start = masked.index(edit.old)
    old = source[_place_in_source(start, hidden) : _place_in_source(start + len(edit.old), hidden)]
    return Replacement(old, restored(edit.new, old, edit.old))


def _with_secrets(edited: str, source: str, masked: str) -> str:
    """Each mask is known by the word before it, and among those of one word by its order."""
    hidden = _hidden_in(source, masked)
    words = [word for word, _ in _NAMED_MASK.findall(masked)]
    wanted = [word for word, _ in _NAMED_MASK.findall(edited)]
    all_have_words = len(words) == len(hidden) and len(wanted) == edited.count(MASK)
    if not all_have_words or not set(wanted) <= set(words):
        raise Refusal(_UNCLEAR)
    secrets: dict[str, list[str]] = {}
    for word, each in zip(words, hidden, strict=True):
        secrets.setdefault(word, []).append(each.secret)
    for word in set(wanted):
        if len(set(secrets[word])) == 1:
            secrets[word] *= wanted.count(word)
        elif len(secrets[word]) != wanted.count(word):
            raise Refusal(_UNCLEAR)
    return _NAMED_MASK.sub(lambda found: found[1] + found[2] + secrets[found[1]].pop(0), edited)


def _hidden_in(source: str, masked: str) -> list[_Hidden]:
    """What lies between the pieces that the two texts share."""
    pieces = masked.split(MASK)
    aligned = re.fullmatch("(.+?)".join(map(re.escape, pieces)), source, re.DOTALL)
    if not aligned:
        raise Refusal(_UNCLEAR)
    places = [found.start() for found in re.finditer(re.escape(MASK), masked)]
    return [_Hidden(at, secret) for at, secret in zip(places, aligned.groups(), strict=True)]


def _place_in_source(place: int, hidden: list[_Hidden]) -> int:
    if any(each.at < place < each.at + len(MASK) for each in hidden):
        raise Refusal(_UNCLEAR)
    return place + sum(len(each.secret) - len(MASK) for each in hidden if each.at < place)


def _masks_in_place_of_secrets(text: str) -> int:
    """Those where a key would be masked, as against a rule or emphasis."""
    with_keys = _LONE_MASK.sub(_LIKE_A_KEY, text)
    return with_keys.count(_LIKE_A_KEY) - mask_secrets(with_keys).count(_LIKE_A_KEY)
