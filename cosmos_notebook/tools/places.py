"""Tells which of a text's masks (***) each mask in a model's rewrite of it stands for.

Masks all look alike, so one is known by its key: the word that it is the value of, such as
"password". Masks that share a key are rivals. They are known by their order if nothing has moved,
and otherwise by their blocks. A mask's block is the text around it that belongs to no rival.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from ..masking.known import MASK
from .outline import Outline, words_in

_MOST_RIVALS = 100  # Every pair of them is compared.
_WordPair = tuple[str, str]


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
        rivals = [self.starts[each] for each in self.with_key[key] if each != number]
        words = self._outline.block_at(self.starts[number], key, rivals)
        return list(pairwise(["", *words, ""]))


class Rewrite:
    """Matches the masks of a new text to the old text's `secrets`, one for each old mask."""

    def __init__(self, old: Masks, secrets: Sequence[str], new: Masks) -> None:
        self._old = old
        self._secrets = secrets
        self._new = new
        self._matches_by_key: dict[str, dict[int, str]] = {}

    def secret_of(self, number: int) -> str | None:
        """Return the secret for a mask of the new text, or None if there is any doubt."""
        key = self._new.keys[number]
        if key not in self._matches_by_key:
            self._matches_by_key[key] = self._match(key)
        secret = self._matches_by_key[key].get(number)
        if secret is None or secret == MASK:  # The text may have had stars of its own.
            return secret
        new_headings = self._new.headings(number) - self._old_headings_by_secret[secret]
        is_under_anothers_heading = not new_headings.isdisjoint(self._all_old_headings)
        return None if is_under_anothers_heading else secret

    @cached_property
    def _old_headings_by_secret(self) -> dict[str, set[str]]:
        headings: dict[str, set[str]] = {}
        for number, secret in enumerate(self._secrets):
            if secret != MASK:
                headings.setdefault(secret, set()).update(self._old.headings(number))
        return headings

    @cached_property
    def _all_old_headings(self) -> set[str]:
        return set().union(*self._old_headings_by_secret.values())

    def _match(self, key: str) -> dict[int, str]:
        """Return the secret for each new mask with this key, by number.

        Doubtful ones are left out.
        """
        old = self._old.with_key.get(key, [])
        new = self._new.with_key[key]
        secrets = [self._secrets[number] for number in old]
        if len(set(secrets)) == 1:
            # A copy might stand where another secret stood under another key.
            is_the_only_secret = len(self._old_headings_by_secret) == 1
            may_be_copied = secrets[0] == MASK or is_the_only_secret
            if len(new) > len(old) and not may_be_copied:
                return {}
            return dict.fromkeys(new, secrets[0])
        if len(old) == len(new) and _nothing_moved(self._old.gaps(key), self._new.gaps(key), key):
            return dict(zip(new, secrets, strict=True))
        return self._match_blocks(old, new) if len(old) + len(new) <= _MOST_RIVALS else {}

    def _match_blocks(self, old: list[int], new: list[int]) -> dict[int, str]:
        """Give each new mask the secret of the old mask whose block its own comes from.

        A secret that would then be used more often than before is left out.
        """
        blocks = {number: self._old.block(number) for number in old}
        origins: dict[int, int] = {}
        for number in new:
            block = set(self._new.block(number))
            for origin in old:
                rivals = (blocks[n] for n in old if self._secrets[n] != self._secrets[origin])
                if all(_comes_from(block, blocks[origin], rival) for rival in rivals):
                    origins[number] = origin
        matched = {number: self._secrets[origin] for number, origin in origins.items()}
        copied = Counter(matched.values()) - Counter(self._secrets[number] for number in old)
        return {number: secret for number, secret in matched.items() if secret not in copied}


def _comes_from(block: set[_WordPair], origin: list[_WordPair], rival: list[_WordPair]) -> bool:
    """Tell whether a new block is a rewrite of the old block `origin`, and not of `rival`.

    It must keep the first pair that told those two apart, and have none that only the rival had.
    """
    of_rival = set(rival)
    telling_pair = next((pair for pair in origin if pair not in of_rival), None)
    return telling_pair in block and block.isdisjoint(of_rival.difference(origin))


def _nothing_moved(old: list[list[str]], new: list[list[str]], key: str) -> bool:
    """Tell, from the old and new gaps between a key's masks, whether these kept their order.

    Masks cannot change places unless two gaps lose words, a gap gains the key, or a word moves.
    """
    gaps = list(zip(old, new, strict=True))
    lost_by_gap = (Counter(before) - Counter(after) for before, after in gaps)
    losses = [lost for lost in lost_by_gap if lost]
    gains = {word for before, after in gaps for word in Counter(after) - Counter(before)}
    if len(losses) > 1 or key in gains or any(gains.intersection(lost) for lost in losses):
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
