"""Files that are kept for their secrets."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from .known import secrets_in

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
_MAX_BYTES = 2**16


def holds_secrets(path: Path) -> bool:
    """By its name, by that of what it links to, or by the private key near its start."""
    with suppress(OSError, ValueError, RuntimeError):
        for each in (path, path.resolve()):
            if _is_named_for_secrets(each.name) or not _FOLDERS.isdisjoint(each.parts[-2:]):
                return True
        return _PRIVATE_KEY.search(_start_of(path)) is not None
    return False


def secrets_kept_in(folder: Path) -> Iterator[str]:
    """Those in its files of secrets, since a command may print one with nothing to know it by."""
    with suppress(OSError):
        for name in _files_of_secrets(folder, folder.stat().st_mtime_ns):
            for secret in secrets_in(_start_of(folder / name).decode(errors="replace")):
                yield from secret.splitlines()


def _is_named_for_secrets(name: str) -> bool:
    return _NAMES.fullmatch(name) is not None and not name.lower().endswith(_SAMPLES)


@lru_cache(maxsize=8)
def _files_of_secrets(folder: Path, _modified: int) -> list[str]:
    return list(filter(_is_named_for_secrets, os.listdir(folder)))  # noqa: PTH208 (paths are slow)


def _start_of(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():  # Opening a pipe would wait for ever.
            with path.open("rb") as file:
                return file.read(_MAX_BYTES)
    return b""
