"""The one masking step, for all that goes to a model, a saved turn, a recording or an export."""

import html
import re
import threading
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from .assignments import ends_of_names
from .frames import framed_secrets
from .names import is_secret
from .patterns import mask_secrets, mask_values
from .syntax import lowercase
from .words import is_commonplace, is_made_of_words

MASK = "***"
_LENGTHS = range(8, 10_000)  # A shorter value would be found in ordinary words too.
_SHORTEST_START = 12
_ELLIPSIS = re.compile(r"\.\.\.|…")
# The last character of an escape, such as `\n`, `%3D` or a colour, is no part of the next word.
_WORD_GOES_ON = re.compile(r"(?<!\\)(?<!%\w)(?!(?<=[\d\[])m)\w")
_WORD_CHARACTER = re.compile(r"\w")


class Masker:
    """Hides what looks like a secret, and the secrets that it has learnt wherever they stand.

    Any thread may teach it or use it.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._known: list[str] = []
        self._offered: set[str] = set()
        self._learning = threading.Lock()
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        """A commonplace value is left out, since hiding it everywhere would spoil ordinary text."""
        given = {each for each in secrets if len(each) in _LENGTHS}
        with self._learning:
            new = given - self._offered
            self._offered |= new
            forms = {form for each in new if not is_commonplace(each) for form in _forms_of(each)}
            if forms:  # The longest first, because one may hold another.
                self._known = sorted({*self._known, *forms}, key=lambda each: (-len(each), each))

    def __call__(self, text: str) -> str:
        return mask_secrets(self._without_known(text))

    def data(self, value: Any) -> Any:
        """A masked copy of JSON data."""
        return mask_values(self._data_without_known(value))

    def _without_known(self, text: str) -> str:
        if not self._known or len(text) < _LENGTHS.start:
            return text
        for secret in self._known:
            if secret in text:
                text = _without(secret, text)
        if "..." in text or "…" in text:
            for secret in self._known:
                if len(secret) > _SHORTEST_START and secret[:_SHORTEST_START] in text:
                    text = _without_shortened(secret, text)
        return text

    def _data_without_known(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._without_known(value)
        if isinstance(value, list | tuple):
            return [self._data_without_known(item) for item in value]
        if isinstance(value, dict):
            return {key: self._data_without_known(item) for key, item in value.items()}
        return value


def secrets_among(named: Iterable[tuple[object, object]]) -> Iterator[str]:
    """The values that their names give away, and the passwords in those that are URLs."""
    for name, value in named:
        if type(name) is not str or type(value) is not str or len(value) not in _LENGTHS:
            continue
        if is_secret(name, value):
            yield value
        elif "://" in value:
            yield from secrets_in(value)


def secrets_in(text: str) -> list[str]:
    found: list[str] = []

    def note(secret: str) -> str:
        found.append(secret)
        return MASK

    mask_secrets(text, note)
    return found


def secrets_in_frames(text: str) -> list[str]:
    """The values in the columns of secrets of any frames that a text shows."""
    spans = framed_secrets(text, ends_of_names(lowercase(text)))
    return [text[start:end] for start, end in spans]


def _without(secret: str, text: str) -> str:
    """One that could be a piece of a longer word or number is hidden only where it stands alone."""
    if not (secret.isdigit() or is_made_of_words(secret)):
        return text.replace(secret, MASK)

    def hide(found: re.Match[str]) -> str:
        follows_a_word = found.start() > 0 and _WORD_GOES_ON.match(text, found.start() - 1)
        return secret if follows_a_word or _WORD_CHARACTER.match(text, found.end()) else MASK

    return re.sub(re.escape(secret), hide, text)


def _without_shortened(secret: str, text: str) -> str:
    """A table or a repr shows a long value's start, an ellipsis, and perhaps its end."""
    pieces = []
    done = 0
    while (start := text.find(secret[:_SHORTEST_START], done)) >= 0:
        cut = _ELLIPSIS.search(text, start + _SHORTEST_START, start + len(secret) + 3)
        if not cut or not secret.startswith(text[start : cut.start()]):
            pieces.append(text[done : start + 1])
            done = start + 1
            continue
        pieces += [text[done:start], MASK]
        done = cut.end()
        sizes = range(len(secret), 3, -1)
        done += next((size for size in sizes if text.startswith(secret[-size:], done)), 0)
    return "".join([*pieces, text[done:]])


def _forms_of(secret: str) -> set[str]:
    """As code may print it."""
    encoded = secret.encode(errors="replace")
    in_a_url = {quote(encoded, safe=""), quote_plus(encoded)}
    return {secret, repr(secret)[1:-1], html.escape(secret, quote=False), *in_a_url}
