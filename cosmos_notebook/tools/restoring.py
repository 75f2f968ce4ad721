"""Puts back what a model was not shown of a text that it has rewritten, or refuses the rewrite."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..masking.known import MASK
from ..masking.patterns import mask_secrets
from ..masking.syntax import Span
from ..text import CUT_MARKER
from ..turns.actions import Replacement
from ..turns.refusal import Refusal
from .embedded import with_files_put_back
from .places import Masks, Rewrite

_LONE_MASK = re.compile(r"(?<![\w*])\*\*\*(?![\w*])")
_LIKE_A_KEY = "q7Zx81Kw43Lm95Pd26Rt"
_UNCLEAR = (
    "That has secrets, shown as ***, and this edit leaves it unclear which goes where. "
    "Keep each *** with its key and the name of its block, change one thing at a time, or ask the "
    "user to make the change."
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
    _check_is_whole(edited, source)
    edited = with_files_put_back(edited, source)
    if MASK not in edited:
        return edited
    if masked != source:
        return _with_secrets(edited, [(0, len(edited))], _hidden_in(source, masked), masked)[0]
    if _masks_in_place_of_secrets(edited) > _masks_in_place_of_secrets(source):
        raise Refusal(_NO_ORIGINAL)
    return edited


def restored_replacements(
    edits: Sequence[Replacement], source: str, masked: str
) -> list[Replacement]:
    """They are judged together and in the whole text, since two may swap what they hold."""
    if masked == source or not any(MASK in each.old + each.new for each in edits):
        return [Replacement(each.old, restored(each.new, source, source)) for each in edits]
    for each in edits:
        _check_is_whole(each.new, source)
        if MASK in each.old + each.new and masked.count(each.old) != 1:
            raise Refusal("The old text is not there exactly once. Give it as you read it.")
    hidden = _hidden_in(source, masked)
    placed = [each for each in edits if masked.count(each.old) == 1]
    placed.sort(key=lambda each: masked.index(each.old))
    edited = ""
    done = 0
    old_texts = []
    new_spans = []
    for each in placed:
        start = masked.index(each.old)
        if start < done:
            raise Refusal("Two of the old texts overlap. Join them into one.")
        edited += masked[done:start] + each.new
        done = start + len(each.old)
        old_texts.append(source[_place_in_source(start, hidden) : _place_in_source(done, hidden)])
        new_spans.append((len(edited) - len(each.new), len(edited)))
    new_texts = _with_secrets(edited + masked[done:], new_spans, hidden, masked)
    real = dict(zip(placed, map(Replacement, old_texts, new_texts), strict=True))
    return [real.get(each, each) for each in edits]


def _check_is_whole(edited: str, source: str) -> None:
    if len(CUT_MARKER.findall(edited)) > len(CUT_MARKER.findall(source)):
        raise Refusal(_CUT)


def _with_secrets(edited: str, spans: list[Span], hidden: list[_Hidden], masked: str) -> list[str]:
    """These spans of the edited text, with a secret for each mask."""
    masks = Masks(edited)
    rewrite = Rewrite(Masks(masked), [each.secret for each in hidden], masks)
    texts = []
    for start, end in spans:
        pieces = []
        done = start
        for number, at in enumerate(masks.starts):
            if not start <= at < end:
                continue
            secret = rewrite.secret_of(number)
            if secret is None:
                raise Refusal(_UNCLEAR)
            pieces += [edited[done:at], secret]
            done = at + len(MASK)
        texts.append("".join([*pieces, edited[done:end]]))
    return texts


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
