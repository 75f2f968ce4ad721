"""Finds secrets in text, in linear time.

Every pattern starts at a literal or at the start of a word, and repeats possessively or within a
bound, so no stretch of text is scanned more than a fixed number of times.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

Hide = Callable[[str], str]
PLACEHOLDER = re.compile(r"\[redacted\]|\*\*\*|sha256:[0-9a-f]{16}")

# Any upper-case `*_PASS` is a secret, but in lower case `first_pass` is ordinary data.
_HAS_A_PASSWORD = (
    "db|database|sql|pg|postgres|mongo|redis|mq|user|admin|root|auth|login|"
    "smtp|mail|ftp|ssh|ldap|proxy|store"
)
_NAME = (
    rf"(?:pass(?:word|wd|phrase)|(?<=[_.-])(?-i:PASS)|(?<![a-z])pwd|(?:{_HAS_A_PASSWORD})[_.-]?pass|"
    r"secret|token|credentials?|authorization|(?<=(?-i:[A-Z0-9])_)(?-i:KEY)"
    r"|(?:api|access|secret|private|account|signing|encryption|auth|license|subscription|master"
    r"|openai|anthropic)[_-]?key)"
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
_WORDS = re.compile(r"(?:[\W_]*+(?:[^\W\d_]{1,15}+|\d{1,6}+)(?![^\W_]))*+[\W_]*+")
_SECRET_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)

_PRIVATE_KEY = re.compile(
    r"(?P<secret>-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r".*?(?:-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----|\Z))",
    re.DOTALL,
)
_KEY_SHAPE = re.compile(
    r"""(?<![\w-])(?P<secret>
        (?:sk|xai|pypi|glpat)-(?=[\w-]{0,60}?[A-Za-z0-9]{16})[\w-]{20,}+
      | (?:[sr]k_(?:live|test)|gh[pousr]|github_pat|whsec)_\w{16,}+
      | (?:hf|gsk|npm)_[A-Za-z0-9]{30,}+
      | xox[abeprs]-[\w-]{10,}+
      | (?:AKIA|ASIA)[0-9A-Z]{16}\b
      | AIza[\w-]{35}
      | ya29\.[\w-]{20,}+
      | SG\.[\w-]{16,}+\.[\w-]{16,}+
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+
    )""",
    re.VERBOSE | re.ASCII,
)
_URL_PASSWORD = re.compile(r"://[^\s/:\"']{0,256}+:(?P<secret>[^\s/\"']{1,512})@")
_USER_FLAG = re.compile(
    r"(?<=\s)(?:-u ?|--user[ =])[\"']?[^\s:\"'/]{1,128}+:"
    r"(?!//|\$|\d+\s)(?P<secret>[^\s\"']{1,512}+)"
)
_ODBC = re.compile(
    r"(?i:(?<=[;\s\"'])(?:pwd|password))=\{(?P<secret>[^}\n]{0,200}[^\w}\n.\[\]'\"()][^}\n]{0,200})\}"
)
_HEADER = re.compile(
    r"(?:Bearer\s(?=[\w.~+/-]{0,64}\d)|[Aa]uthorization[\"']?:\s?[\"']?(?:Bearer|Basic|[Tt]oken)\s)"
    r"(?P<secret>[\w.~+/=:-]{8,}+)"
)
_ASSIGNMENT = re.compile(
    rf"""(?P<name>{_NAME})(?:\\?["'])?\]?
        (?P<sign>(?::[ ]?str)?[^\S\n]{{0,40}}+(?::=|=>|=(?!=)|:)[^\S\n]{{0,40}}+|(?<=--password)[ ]
          |(?:(?<=--api-key)|(?<=--token)|(?<=--secret)|(?<=-secret)|(?<=-token)|(?<=-password))[ ]
          |(?<=["']),[ ]?(?:default=)?(?=[bru]?["'][^\n]{{1,200}}?["']\)))
        (?: [bru]?(?P<quote>\"\"\"|'''|\\?["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n]))*+)
          | (?=(?P<bare>[^\s"'`]{{1,512}}+)(?P<rest>[^\n]{{0,80}})) )""",
    re.VERBOSE | re.IGNORECASE,
)
_NOT_A_LITERAL = re.compile(
    r"(?:None|null|true|false|str|Bearer|Basic)\b|[$<{\[(|>*]|[A-Za-z_][\w.]*+[(\[]", re.IGNORECASE
)
# As in "$DB_PASSWORD", "{password}" and "<pad>".
_NOT_A_SECRET = re.compile(
    r"\$[{(]|(?:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\{.*\}|<[\w|/ -]{1,40}>|\[[A-Z]{1,8}\])\Z"
)
_YAML_KEY_START = re.compile(r"(?:\A|[\n{,])[ \t-]*+[\w.-]*+\Z")
_LOOK_UP = re.compile(r"(?:getenv|get|setdefault|env|config)\(\s?[\"'][\w.-]*+\Z")
_SHELL_WORD = re.compile(r"[^&;]*")
_ATTRIBUTE = re.compile(r"[A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+)++")
# Looking for a word is many times as fast as a pattern, and most text has none of these.
_CLUES = {
    _PRIVATE_KEY: ("private key",),
    _KEY_SHAPE: ("-", "_", "kia", "sia", "aiza", "ya29.", "sg.", "eyj"),
    _URL_PASSWORD: ("://",),
    _USER_FLAG: ("curl", "wget", "http"),
    _ODBC: ("pwd={", "password={"),
    _HEADER: ("bearer", "authorization"),
}
_NAME_CLUES = ("pass", "pwd", "secret", "token", "credential", "authorization", "key")


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name[-40:]) is not None


def is_secret(name: str, value: object) -> bool:
    """Whether a value under this name is one: the token `hello` and the `PWD` /home are not."""
    if not is_secret_name(name):
        return False
    if name.lower() in ("pwd", "oldpwd"):
        return not re.match(r"/|[A-Za-z]:\\", str(value))
    is_words = len(text := str(value)) < 24 and _WORDS.fullmatch(text)
    return not (is_words and _WEAK_NAME.search(name[-40:]))


def mask_secrets(text: str, hide: Hide = lambda _: "***") -> str:
    def once(secret: str) -> str:
        return secret if PLACEHOLDER.fullmatch(secret) else hide(secret)

    def replace(found: re.Match[str]) -> str:
        return found[0][: found.start("secret") - found.start()] + (
            once(found["secret"]) + text[found.end("secret") : found.end()]
        )

    lowered = text.lower()
    for pattern, clues in _CLUES.items():
        if any(map(lowered.__contains__, clues)):
            text = pattern.sub(replace, text)
    if not any(map(lowered.__contains__, _NAME_CLUES)):
        return text
    pieces, done = [], 0
    for found in _ASSIGNMENT.finditer(text):
        start, end = _assigned_literal(found)
        if done <= start < end and _holds_a_secret(found, text[start:end]):
            pieces += [text[done:start], once(text[start:end])]
            done = end
    return "".join([*pieces, text[done:]])


def _holds_a_secret(found: re.Match[str], value: str) -> bool:
    """A variable called just `token` is one. A field or a key of that name may be data."""
    up_to_sign = found.string[max(0, found.start() - 20) : found.end("name")]
    before, _, name = up_to_sign.rpartition(" ")
    is_a_variable = "=" in found["sign"] and not before.endswith(",")
    if is_a_variable and name.rpartition("\n")[2].lower() == "token":
        return True
    return is_secret(name.lstrip("\"'{(;"), value)


def _assigned_literal(found: re.Match[str]) -> tuple[int, int]:
    """Where the value lies, or an empty span for prose and for code that computes it."""
    if found["sign"].startswith(",") and not _LOOK_UP.search(
        found.string, max(0, found.start() - 80), found.start()
    ):
        return 0, 0
    if found["quote"]:
        return (0, 0) if _NOT_A_SECRET.match(found["quoted"]) else found.span("quoted")
    bare, sign, start = found["bare"], found["sign"], found.start("bare")
    if _NOT_A_LITERAL.match(bare):
        return 0, 0
    ends_line = not found["rest"].split("#")[0].strip()
    if sign.strip() == ":":
        before = found.string[max(0, found.start() - 80) : found.start()]
        if not (ends_line and _YAML_KEY_START.search(before)) and bare.rstrip(".,;").isalpha():
            return 0, 0
    elif sign not in ("=", " "):
        if not ends_line or _ATTRIBUTE.fullmatch(bare):
            return 0, 0
    elif bare.endswith((",", ")")) and re.fullmatch(r"[a-z_][a-z_.]*+[,)]++", bare):
        return 0, 0  # A keyword argument that passes a variable.
    elif word := _SHELL_WORD.match(bare):
        return start, start + word.end()
    return start, start + len(bare.rstrip(",;}"))


def mask_values(value: Any, hide: Hide = lambda _: "***") -> Any:
    """A copy of JSON data with every secret masked, whether text or its key gives it away."""
    if isinstance(value, str):
        return (
            mask_secrets(value, hide)
            if len(value) > 5 and not (value.isalpha() and len(value) < 20)
            else value
        )
    if isinstance(value, list):
        return [mask_values(item, hide) for item in value]
    if not isinstance(value, dict):
        return value
    masked = {}
    for key, item in value.items():
        if key == "data" and "image" in str(value.get("mimeType") or value.get("mime_type")):
            masked[key] = item
        elif type(item) in (str, int) and item != "" and is_secret(key, item):
            masked[key] = item if PLACEHOLDER.fullmatch(str(item)) else hide(str(item))
        else:
            masked[mask_values(key, hide) if len(key) > 19 else key] = mask_values(item, hide)
    return masked
