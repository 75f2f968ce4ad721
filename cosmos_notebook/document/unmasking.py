"""Puts secrets back into a cell's source, which the model saw and edited with them masked."""

import re

from ..tools.effects import Refusal

_MASK = "***"
_NAMED_MASK = re.compile(r"\b(\w++)(\W*?)\*\*\*")
_UNCLEAR = (
    "That cell has secrets, shown as ***, and this edit leaves it unclear which goes where. "
    "Keep each *** after the same word, or ask the user to make the change."
)


def with_secrets(edited: str, source: str, masked: str) -> str:
    """Each mask is known by the word before it, and among those of one word by its order."""
    if masked == source or _MASK not in edited:
        return edited
    hidden = re.fullmatch("(.+?)".join(map(re.escape, masked.split(_MASK))), source, re.DOTALL)
    words, wanted = ([word for word, _ in _NAMED_MASK.findall(t)] for t in (masked, edited))
    if not hidden or len(words) != len(hidden.groups()) or not {*wanted} <= {*words}:
        raise Refusal(_UNCLEAR)
    secrets: dict[str, list[str]] = {}
    for word, secret in zip(words, hidden.groups(), strict=True):
        secrets.setdefault(word, []).append(secret)
    for word in {*wanted}:
        if len({*secrets[word]}) == 1:
            secrets[word] *= wanted.count(word)
        elif len(secrets[word]) != wanted.count(word):
            raise Refusal(_UNCLEAR)
    return _NAMED_MASK.sub(lambda found: found[1] + found[2] + secrets[found[1]].pop(0), edited)
