"""Judges whether a secret's value could also turn up in ordinary text."""

import re

_WORDS = re.compile(r"(?:[\W_]*+(?:[^\W\d_]{1,15}+|\d{1,6}+)(?![^\W_]))*+[\W_]*+")
_DEFAULT = re.compile(
    r"""(?:(?:my|your|the|some|super|top|db|root|admin|user|test|dev|example|sample|dummy|default
        |postgres|mysql|change|replace|me|it|this|secret|pass(?:w[o0]rd)?|pw|api|key|token|here
        |administrator|placeholder|redacted|development|production|testing|localhost|anonymous
        |postgresql|minioadmin|clickhouse|cassandra|rabbitmq|keycloak|superset|metabase
        )[ _-]?){1,5}(?:1|123|1234)?!?
      | 0?12345678(?:90?)? | (.)\1++""",
    re.VERBOSE | re.IGNORECASE,
)


def is_made_of_words(value: str) -> bool:
    """And of short numbers, as `sales_2024` is."""
    return _WORDS.fullmatch(value) is not None


def is_commonplace(value: str) -> bool:
    """A well-known default, such as `postgres` or `my-secret-pw`. Any other word may be real."""
    return _DEFAULT.fullmatch(value) is not None
