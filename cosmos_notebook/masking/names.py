"""Judges whether a name, and the value under it, speak of a secret."""

import re
from functools import lru_cache

from .words import is_made_of_words

# Every secret's name holds one of these.
CLUES = ("pass", "pw", "secret", "token", "credential", "auth", "key")

# Any upper-case `*_PASS` is a secret, but in lower case `first_pass` is ordinary data.
_HAS_A_PASSWORD = (
    "db|database|sql|pg|postgres|mongo|redis|mq|require|user|admin|root|auth|login|"
    "smtp|mail|ftp|ssh|ldap|proxy|store"
)
_HAS_A_KEY = (
    "api|access|secret|private|account|signing|encryption|auth|license|subscription|master|"
    "openai|anthropic"
)
_NAME = (
    rf"(?:pass(?:word|wd|phrase)|(?<=[_.-])(?-i:PASS|PW)|(?<![a-z])pwd|"
    rf"(?:{_HAS_A_PASSWORD})[_.-]?(?:pass|pwd?)|"
    r"secret|token|credentials?|authorization|(?<![a-z\d])_auth|(?<=(?-i:[A-Z0-9])_)(?-i:KEY)"
    rf"|(?:{_HAS_A_KEY})[_-]?key)"
    # As in API_KEY_2 and db_password_prod. Other endings, such as _file, say that it is no secret.
    r"(?:[_-]?v?\d{1,3}|[_-](?:prod(?:uction)?|dev|test|stag(?:e|ing)|qa|uat|live|local|old|new"
    r"|backup|admin|primary|secondary|ro|rw|us|eu|value|b64|base64)){0,3}"
)
# These names hold ordinary data too, so their value must look like a key.
_WEAK_NAME = re.compile(
    r"(?:(?:^|[\W]|(?:pad|eos|bos|unk|sep|cls|mask|next|last|first|top|current)_)token"
    r"|(?<!API)(?<!ACCESS)(?<!SECRET)(?<!PRIVATE)(?<!AUTH)(?<!OPENAI)(?-i:_KEY))(?:_?\d+)?$",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
# A name that ends in `_KEY` may say which row or which file, unless it is one of these.
_KEY_THAT_OPENS = re.compile(
    rf"(?:{_HAS_A_KEY}|app|hmac|client|jwt|webhook)[_-]?key$", re.IGNORECASE
)
_KEY_OF_EITHER_KIND = re.compile(r"(?:account|subscription)_key$", re.IGNORECASE)
_NUMBER_OR_PATH = re.compile(r"-?\d{1,14}+(?:\.0)?|(?:[\w.=-]++/)++[\w-]++(?:\.\w{1,8}+){1,3}")
_HASH_OR_UUID = re.compile(r"[\da-f-]++", re.IGNORECASE)
# It marks a place in a list of results, and grants nothing.
_CURSOR = re.compile(r"(?:page|paging|pagination|continuation|cursor)[_-]?token$", re.IGNORECASE)
# As in invalid_token and cost_per_token, which say something about a secret and hold none.
_REMARK = re.compile(
    r"(?:^|[\W_])(?:invalid|expired|missing|revoked|malformed|unknown|bad|wrong|incorrect|weak"
    r"|forgot|no|has|is|needs|requires|use|show|num|n|per)[_-]?"
    r"(?:(?:api|access|refresh|auth|id|csrf|client|input|output)[_-]?)?"
    r"(?:token|password|key|secret|credentials?)$",
    re.IGNORECASE,
)
_STATUS = re.compile(
    r"(?:not[ _-])?(?:(?:in)?valid|expired|missing|revoked|required|optional|(?:un)?set|found|ok"
    r"|present|absent|empty|(?:in)?active|enabled|disabled|denied|failed|error|unauthorized|pending"
    r"|forbidden|unknown|incorrect|refreshed|provided|configured|yes|no|n/a)[.!]?",
    re.IGNORECASE,
)
_SMALL_NUMBER = re.compile(r"-?\d{1,5}(?:\.\d+)?(?:e-?\d+)?%?")


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name[-40:]) is not None and not _CURSOR.search(name[-40:])


def is_status(name: str, value: str) -> bool:
    """Whether this is a status word, an error code or a count. A password may be a short number."""
    if _STATUS.fullmatch(value):
        return True
    if _REMARK.search(name[-40:]):
        return bool(is_made_of_words(value) or _SMALL_NUMBER.fullmatch(value))
    may_be_a_pin = any(word in name.lower() for word in ("pass", "pw", "secret"))
    return not may_be_a_pin and _SMALL_NUMBER.fullmatch(value) is not None


def is_secret(name: str, value: object) -> bool:
    """Whether a value under this name is one: the token `hello` and the `PWD` /home are not."""
    if not is_secret_name(name):
        return False
    text = str(value)
    if is_status(name, text):
        return False
    if name.lower() in ("pwd", "oldpwd"):
        return not re.match(r"/|[A-Za-z]:\\", text)
    may_name_a_thing = _names_a_thing(name) or _KEY_OF_EITHER_KIND.search(name[-40:])
    if may_name_a_thing and _NUMBER_OR_PATH.fullmatch(text):
        return False
    is_words = len(text) < 24 and is_made_of_words(text)
    return not (is_words and _WEAK_NAME.search(name[-40:]))


def is_secret_in_column(name: str, value: object) -> bool:
    """As `is_secret`, for a value in a table, where a hash under `*_KEY` joins it to another."""
    joins_tables = _names_a_thing(name) and _HASH_OR_UUID.fullmatch(str(value))
    return not joins_tables and is_secret(name, value)


def _names_a_thing(name: str) -> bool:
    return name.endswith("_KEY") and not _KEY_THAT_OPENS.search(name[-40:])
