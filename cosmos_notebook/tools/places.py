"""Tells which of a text's masks (***) each mask in a model's rewrite of it stands for.

Masks all look alike, so one is known by its key: the word that it is the value of, such as
"password". Masks that share a key are rivals. They are known by their order if nothing has moved,
and otherwise by their blocks. A mask's block is the text around it that belongs to no rival.
A heading is the start of something that a mask is nested in, such as a section's name.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ..masking.known import MASK
from .outline import Outline, words_in

_MOST_RIVALS = 100  # Every pair of them is compared.
_WordPair = tuple[str, str]


@dataclass(frozen=True)
class _OldBlock:
    """The block of a mask in the old text, and the secret behind that mask."""

    pairs: list[_WordPair]
    secret: str


class Masks:
    """The masks of one text. Each is known by its `number`, counted from 0."""

    def __init__(self, text: str) -> None:
        self.starts = [found.start() for found in re.finditer(re.escape(MASK), text)]
        self._text = text
        self._outline = Outline(text, self.starts)
        self.keys = [self._outline.key_at(start) for start in self.starts]
        self.with_key: dict[str, list[int]] = {}  # The numbers of each key's masks.
        for number, key in enumerate(self.keys):
            self.with_key.setdefault(key, []).append(number)

    def headings(self, number: int) -> set[str]:
        """Return the words in the headings that a mask lies under, such as a section's name."""
        return set(self._outline.headings_at(self.starts[number]))

    def gaps(self, key: str) -> list[list[str]]:
        """Return the words before, between and after the masks of a key, as a list for each gap."""
        edges = [0, *(self.starts[number] for number in self.with_key[key]), len(self._text)]
        return [words_in(self._text[start:end]) for start, end in pairwise(edges)]

    def block(self, number: int) -> list[_WordPair]:
        """Return a mask's block as pairs of neighbouring words, in order."""
        key = self.keys[number]
        rivals = [self.starts[other] for other in self.with_key[key] if other != number]
        words = self._outline.block_at(self.starts[number], key, rivals)
        return list(pairwise(["", *words, ""]))  # The empty words stand for its two ends.


class Rewrite:
    """Matches the masks of a new text to the old text's `secrets`, one for each old mask."""

    def __init__(self, old: Masks, secrets: Sequence[str], new: Masks) -> None:
        self._old = old
        self._secrets = secrets
        self._new = new
        self._matches_by_key: dict[str, dict[int, str]] = {}  # The results of `_match`.

    def secret_of(self, number: int) -> str | None:
        """Return the secret for a mask of the new text, or None if there is any doubt."""
        key = self._new.keys[number]
        if key not in self._matches_by_key:
            self._matches_by_key[key] = self._match(key)
        secret = self._matches_by_key[key].get(number)
        if secret is None or secret == MASK:  # MASK means that the old text had literal stars.
            return secret
        # Under a heading that only other secrets had, the mask may be meant for one of those.
        gained_headings = self._new.headings(number) - self._old_headings_by_secret[secret]
        is_under_anothers_heading = not gained_headings.isdisjoint(self._all_old_headings)
        return None if is_under_anothers_heading else secret

    @cached_property
    def _old_headings_by_secret(self) -> dict[str, set[str]]:
        """The heading words above each secret in the old text. Literal stars are no secret."""
        headings: dict[str, set[str]] = {}
        for number, secret in enumerate(self._secrets):
            if secret != MASK:
                headings.setdefault(secret, set()).update(self._old.headings(number))
        return headings

    @cached_property
    def _all_old_headings(self) -> set[str]:
        return set().union(*self._old_headings_by_secret.values())

    def _match(self, key: str) -> dict[int, str]:
        """Map the numbers of the new masks with this key to secrets, leaving out doubtful ones."""
        old_masks = self._old.with_key.get(key, [])
        new_masks = self._new.with_key[key]
        secrets = [self._secrets[number] for number in old_masks]
        if len(set(secrets)) == 1:  # The key had one secret, so its masks cannot be mixed up.
            has_more_masks = len(new_masks) > len(old_masks)
            if has_more_masks and not self._may_be_copied(secrets[0]):
                return {}
            return dict.fromkeys(new_masks, secrets[0])
        is_same_count = len(old_masks) == len(new_masks)
        if is_same_count and _nothing_moved(self._old.gaps(key), self._new.gaps(key), key):
            return dict(zip(new_masks, secrets, strict=True))
        if len(old_masks) + len(new_masks) > _MOST_RIVALS:
            return {}
        return self._match_by_blocks(old_masks, new_masks)

    def _may_be_copied(self, secret: str) -> bool:
        """Tell whether a secret may fill more masks than it did in the old text.

        If that text has other secrets, an extra mask might be one of them under a changed key.
        """
        is_literal_stars = secret == MASK
        is_the_only_secret = len(self._old_headings_by_secret) == 1
        return is_literal_stars or is_the_only_secret

    def _match_by_blocks(self, old_masks: list[int], new_masks: list[int]) -> dict[int, str]:
        """Map the numbers of one key's new masks to secrets, by the text around them.

        A mask is left out if its block does not tell, or if its secret would be used more often
        than in the old text.
        """
        old_blocks = [_OldBlock(self._old.block(n), self._secrets[n]) for n in old_masks]
        matches = {}
        for number in new_masks:
            secret = _secret_for_block(set(self._new.block(number)), old_blocks)
            if secret is not None:
                matches[number] = secret
        overused = Counter(matches.values()) - Counter(old.secret for old in old_blocks)
        return {number: secret for number, secret in matches.items() if secret not in overused}


def _secret_for_block(new_block: set[_WordPair], old_blocks: list[_OldBlock]) -> str | None:
    """Return the secret of the old block that a new one is a rewrite of, or None if unclear.

    That block must win against every block with another secret, so at most one secret can fit.
    """
    for candidate in old_blocks:
        others = (old for old in old_blocks if old.secret != candidate.secret)
        if all(_comes_from(new_block, candidate.pairs, and_not=other.pairs) for other in others):
            return candidate.secret
    return None


def _comes_from(
    new_block: set[_WordPair], origin: list[_WordPair], *, and_not: list[_WordPair]
) -> bool:
    """Tell whether a new block is a rewrite of the old block `origin`, and not of `and_not`.

    It must keep the first pair that `origin` has and `and_not` lacks, so there must be one. It must
    have no pair that `and_not` has and `origin` lacks.
    """
    other_pairs = set(and_not)
    first_only_in_origin = next((pair for pair in origin if pair not in other_pairs), None)
    if first_only_in_origin not in new_block:
        return False
    only_in_other = other_pairs.difference(origin)
    return new_block.isdisjoint(only_in_other)


def _nothing_moved(old_gaps: list[list[str]], new_gaps: list[list[str]], key: str) -> bool:
    """Tell whether a key's masks surely kept their order, from the words in the gaps around them.

    Masks cannot change places unless two gaps lose words, a gap gains the key, or a word moves.
    """
    gaps = list(zip(old_gaps, new_gaps, strict=True))
    lost_by_gap = (Counter(before) - Counter(after) for before, after in gaps)
    losses = [lost for lost in lost_by_gap if lost]  # One for each gap that lost words.
    gained_words = {word for before, after in gaps for word in Counter(after) - Counter(before)}
    a_word_changed_gaps = any(gained_words.intersection(lost) for lost in losses)
    if len(losses) > 1 or key in gained_words or a_word_changed_gaps:
        return False
    return all(_keeps_order(before, after) for before, after in gaps)


def _keeps_order(before: list[str], after: list[str]) -> bool:
    """Tell whether the words that occur once in both lists are in the same order.

    If a list of users is reordered, a list of their passwords may have been too.
    """
    kept = _used_once(before) & _used_once(after)
    return [word for word in before if word in kept] == [word for word in after if word in kept]


def _used_once(words: list[str]) -> set[str]:
    return {word for word, count in Counter(words).items() if count == 1}
