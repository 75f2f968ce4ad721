"""The secrets in files, and the files that are kept for them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from .known import MASK, Masker, secrets_in
from .names import is_secret
from .patterns import mask_secrets
from .syntax import is_stand_in
from .words import is_made_of_words

_NAMES = re.compile(
    r"""\.env(?:rc)?(?:\..+)? | .+\.env | [._]netrc | \.(?:pgpass|npmrc|pypirc|htpasswd|my\.cnf)
      | \.(?:git-credentials|databrickscfg|s3cfg|boto|renviron) | kubeconfig
      | id_(?:rsa|dsa|ecdsa|ed25519)\w* | .+\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars)
      | (?:.*[._-])? (?:credentials?|creds|secrets?|passwords?|service.?account) (?:[._-].*)?
        \.(?:json|ya?ml|toml|ini|cfg|conf|txt|csv|properties)
      | \.?(?:credentials|secrets) | (?:auth|keys|token|kaggle)\.json | signing-key""",
    re.VERBOSE | re.IGNORECASE,
)
_SAMPLES = (".example", ".sample", ".template", ".pub")
_FOLDERS = {".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".secrets", "gcloud"}
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY")
_SETTINGS = re.compile(
    r""".+\.(?:ya?ml|toml|ini|cfg|conf|properties)
      | .*(?:config|settings).*\.(?:json|py)""",
    re.VERBOSE | re.IGNORECASE,
)
# A value that starts with one of the excluded signs is quoted, a block, a list or a reference.
_UNQUOTED_SETTING = re.compile(
    r"""^[ \t-]*+(?:export )?([\w.-]++)[ \t]*+[=:][ \t]*+([^\s"'\[{!*#>|].*)""", re.MULTILINE
)
_COMMENT = re.compile(r"[ \t][#;]")
_MAX_BYTES = 2**16
_MAX_WHOLE_BYTES = 2**22
_MOST_SETTINGS_FILES = 30
_MOST_SECRETS = 500  # Of one file. Each is looked for in all later text.
_MOST_SHOWN = 50_000


def holds_secrets(path: Path) -> bool:
    """By its name, by that of what it links to, or by the private key near its start."""
    with suppress(OSError, ValueError, RuntimeError):
        for each in (path, path.resolve()):
            if _is_named_for_secrets(each.name) or not _FOLDERS.isdisjoint(each.parts[-2:]):
                return True
        return _PRIVATE_KEY.search(_start_of(path)) is not None
    return False


def secrets_kept_in(folder: Path) -> Iterator[str]:
    """Those in its files of secrets and of settings, since a command may print one bare."""
    with suppress(OSError):
        for name in _files_to_learn(folder, folder.stat().st_mtime_ns):
            yield from _secrets_of(folder / name, _MAX_BYTES)


def learn_from_file(path: Path, mask: Masker) -> None:
    """A part of the file may show a secret without the name that gives it away."""
    mask.learn(_secrets_of(path, _MAX_WHOLE_BYTES))


def masked_lines(path: Path) -> list[str]:
    """The file's lines, each masked in the light of the others. Of a huge file, only the first."""
    return _masked_lines(_whole_lines(path))


def masked_from_line(path: Path, first_line: int, mask: Masker) -> str | None:
    """The file from this line on, or None unless only its earlier lines give a secret away."""
    if first_line <= 1:
        return None
    lines = _whole_lines(path)
    masked = _masked_lines(lines)
    if masked == lines:
        return None
    end = first_line - 1
    size = 0
    while end < len(lines) and size < _MOST_SHOWN:
        size += len(lines[end]) + 1
        end += 1
    shown = mask("\n".join(masked[first_line - 1 : end]))
    if shown == mask("\n".join(lines[first_line - 1 : end])):
        return None
    more = f"\n\n[Use offset={end + 1} to continue.]" if end < len(lines) else ""
    return shown[: 2 * _MOST_SHOWN] + more


def _whole_lines(path: Path) -> list[str]:
    start = _start_of(path, _MAX_WHOLE_BYTES)
    lines = start.decode("utf-8-sig", errors="replace").split("\n")
    return lines if len(start) < _MAX_WHOLE_BYTES else lines[:-1]


def _masked_lines(lines: list[str]) -> list[str]:
    def hide(secret: str) -> str:
        return "\n".join(MASK for _ in secret.split("\n"))

    return mask_secrets("\n".join(lines), hide).split("\n")


def _secrets_of(path: Path, limit: int) -> list[str]:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return []
    return _secrets_of_version(
        path, limit, (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    )


@lru_cache(maxsize=256)
def _secrets_of_version(path: Path, limit: int, _version: tuple[int, ...]) -> list[str]:
    start = _start_of(path, limit)
    if b"\0" in start[:1024]:
        return []
    text = start.decode("utf-8-sig", errors="replace")
    found = secrets_in(text)[:_MOST_SECRETS]
    secrets = [line.strip() for secret in found for line in secret.splitlines()]
    is_settings = _SETTINGS.fullmatch(path.name) and path.suffix != ".py"
    if is_settings or _is_named_for_secrets(path.name):
        return [*secrets, *islice(_unquoted_settings(text), _MOST_SECRETS)]
    # In code and prose, words after a secret's name are often a variable or an example.
    return [secret for secret in secrets if not is_made_of_words(secret)]


def _unquoted_settings(text: str) -> Iterator[str]:
    """In a settings file, such a value runs to its line's end, though it may look like code."""
    for name, rest in _UNQUOTED_SETTING.findall(text):
        value = _COMMENT.split(rest, maxsplit=1)[0].strip()
        if is_secret(name, value) and not is_stand_in(value):
            yield value


def _is_named_for_secrets(name: str) -> bool:
    return _NAMES.fullmatch(name) is not None and not name.lower().endswith(_SAMPLES)


@lru_cache(maxsize=8)
def _files_to_learn(folder: Path, _modified: int) -> list[str]:
    names = os.listdir(folder)  # noqa: PTH208 (paths are slow)
    settings = sorted(filter(_SETTINGS.fullmatch, names))[:_MOST_SETTINGS_FILES]
    return [*filter(_is_named_for_secrets, names), *settings]


def _start_of(path: Path, limit: int = _MAX_BYTES) -> bytes:
    with suppress(OSError):
        if path.is_file():  # Opening a pipe would wait for ever.
            with path.open("rb") as file:
                return file.read(limit)
    return b""
