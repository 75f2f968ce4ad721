"""The one masking step, for all that goes to a model, a saved turn, a recording or an export."""

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from .names import is_secret
from .patterns import mask_secrets, mask_values

MASK = "***"
_LENGTHS = range(8, 10_000)  # A shorter value would be found in ordinary words too.


class Masker:
    """Hides what looks like a secret, and the secrets that it has learnt wherever they stand.

    One thread at a time teaches it, and any thread may use it.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._known: list[str] = []
        self.learn(secrets)

    def learn(self, secrets: Iterable[str]) -> None:
        forms = {form for each in secrets if len(each) in _LENGTHS for form in _forms_of(each)}
        # The longest first, because one may hold another.
        self._known = sorted({*self._known, *forms}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        return mask_secrets(self._without_known(text))

    def data(self, value: Any) -> Any:
        """A masked copy of JSON data."""
        return mask_values(self._data_without_known(value))

    def _without_known(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, MASK)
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


def _forms_of(secret: str) -> set[str]:
    """As code may print it."""
    encoded = secret.encode(errors="replace")
    return {secret, repr(secret)[1:-1], quote(encoded, safe=""), quote_plus(encoded)}
