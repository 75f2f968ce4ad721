"""Puts back what a model was not shown of a text that it has rewritten, or refuses the rewrite.

Throughout, `source` is the real text, `masked` is that text as the model saw it, with *** for each
secret, and `edited` is the model's rewrite.
"""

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
_UNDECODED = "A secret there is not in UTF-8, and would be spoilt. Ask the user to make the change."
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
    """Return the rewrite with its secrets and embedded files put back. Raises Refusal."""
    _check_is_whole(edited, source)
    edited = with_files_put_back(edited, source)
    if MASK not in edited:
        return edited
    source_has_secrets = masked != source
    if source_has_secrets:
        whole_span = (0, len(edited))
        [whole_text] = _with_secrets(edited, [whole_span], _hidden_in(source, masked), masked)
        return whole_text
    # With no secret to put back, a new *** in a secret's place would be written as three stars.
    if _masks_in_place_of_secrets(edited) > _masks_in_place_of_secrets(source):
        raise Refusal(_NO_ORIGINAL)
    return edited


def restored_replacements(
    edits: Sequence[Replacement], source: str, masked: str
) -> list[Replacement]:
    """Turn edits of the masked text into edits of the real one. Raises Refusal.

    They are judged together and in the whole text, since two may swap the secrets that they hold.
    """
    if masked == source or not any(MASK in edit.old + edit.new for edit in edits):
        # There is no secret to put back, but each new text is checked and gets its embedded files.
        return [Replacement(edit.old, restored(edit.new, source, masked=source)) for edit in edits]
    for edit in edits:
        _check_is_whole(edit.new, source)
        if MASK in edit.old + edit.new and masked.count(edit.old) != 1:
            raise Refusal("The old text is not there exactly once. Give it as you read it.")
    # An edit whose old text is missing or repeated holds no mask, and passes as it is.
    located = [edit for edit in edits if masked.count(edit.old) == 1]
    located.sort(key=lambda edit: masked.index(edit.old))
    unmasked = dict(zip(located, _unmasked(located, source, masked), strict=True))
    return [unmasked.get(edit, edit) for edit in edits]


def with_edits(text: str, edits: Sequence[Replacement]) -> tuple[str, list[Span]]:
    """Return the edited text, and where each edit's new text lies in it.

    Each old text must occur once, and the edits must be in the order of the text. Raises Refusal if
    two overlap.
    """
    edited = ""
    end = 0  # Of the latest old text.
    new_spans = []
    for edit in edits:
        start = text.index(edit.old)
        if start < end:
            raise Refusal("Two of the old texts overlap. Join them into one.")
        edited += text[end:start] + edit.new
        end = start + len(edit.old)
        new_spans.append((len(edited) - len(edit.new), len(edited)))
    return edited + text[end:], new_spans


def _unmasked(edits: list[Replacement], source: str, masked: str) -> list[Replacement]:
    """Apply the edits to the masked text, and return each with real secrets on both its sides.

    Each old text must occur once, and the edits must be in the order of the text.
    """
    hidden = _hidden_in(source, masked)
    edited, new_spans = with_edits(masked, edits)
    old_texts = []  # As the source has them.
    for edit in edits:
        start = masked.index(edit.old)
        end = start + len(edit.old)
        old_texts.append(source[_place_in_source(start, hidden) : _place_in_source(end, hidden)])
    new_texts = _with_secrets(edited, new_spans, hidden, masked)
    return list(map(Replacement, old_texts, new_texts))


def _check_is_whole(edited: str, source: str) -> None:
    """Refuse a rewrite that has copied our marker for the omitted middle of a long text."""
    if len(CUT_MARKER.findall(edited)) > len(CUT_MARKER.findall(source)):
        raise Refusal(_CUT)


def _with_secrets(edited: str, spans: list[Span], hidden: list[_Hidden], masked: str) -> list[str]:
    """Return the text of each span of `edited`, with the right secret for each mask in it.

    `hidden` are the secrets of `masked`. Raises Refusal if it is unclear which one a mask means.
    """
    new_masks = Masks(edited)
    secrets = [each.secret for each in hidden]
    rewrite = Rewrite(old=Masks(masked), secrets=secrets, new=new_masks)
    texts = []
    for start, end in spans:
        pieces = []
        copied_up_to = start
        for number, mask_start in enumerate(new_masks.starts):
            if not start <= mask_start < end:
                continue
            secret = rewrite.secret_of(number)
            if secret is None:
                raise Refusal(_UNCLEAR)
            pieces += [edited[copied_up_to:mask_start], secret]
            copied_up_to = mask_start + len(MASK)
        texts.append("".join([*pieces, edited[copied_up_to:end]]))
    return texts


def _hidden_in(source: str, masked: str) -> list[_Hidden]:
    """Recover the secrets: they are what the source has between the pieces of the masked text."""
    pieces = masked.split(MASK)
    aligned = re.fullmatch("(.+?)".join(map(re.escape, pieces)), source, re.DOTALL)
    if not aligned:
        raise Refusal(_UNCLEAR)
    if any("\N{REPLACEMENT CHARACTER}" in secret for secret in aligned.groups()):
        raise Refusal(_UNDECODED)
    places = [found.start() for found in re.finditer(re.escape(MASK), masked)]
    return [_Hidden(at, secret) for at, secret in zip(places, aligned.groups(), strict=True)]


def _place_in_source(place: int, hidden: list[_Hidden]) -> int:
    """Convert an offset in the masked text to one in the source. Refuses one inside a mask."""
    if any(each.at < place < each.at + len(MASK) for each in hidden):
        raise Refusal(_UNCLEAR)
    return place + sum(len(each.secret) - len(MASK) for each in hidden if each.at < place)


def _masks_in_place_of_secrets(text: str) -> int:
    """Count the *** that stand where a secret would, and are not Markdown's rule or emphasis.

    Each is swapped for a made-up key, to see how many of those the masking hides.
    """
    with_keys = _LONE_MASK.sub(_LIKE_A_KEY, text)
    return with_keys.count(_LIKE_A_KEY) - mask_secrets(with_keys).count(_LIKE_A_KEY)
