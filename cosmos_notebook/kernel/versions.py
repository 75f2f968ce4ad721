"""The versions of the libraries that some code imports, learnt without importing any."""

import platform
import re
import sys
from collections.abc import Iterable
from importlib import metadata, util

from .caution import tried

# Asking every distribution what it holds takes a tenth of a second.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "skimage": "scikit-image", "PIL": "pillow"}
_DISTRIBUTIONS |= {"cv2": "opencv-python", "yaml": "PyYAML", "bs4": "beautifulsoup4"}
_IMPORT = re.compile(r"^[ \t]*(?:from +(\w+)[\w.]* +import\b|import +([\w., ]+))", re.MULTILINE)


def libraries_in(source: str) -> set[str]:
    names = set[str]()
    for package, listed in _IMPORT.findall(source):
        names.update(re.findall(r"(?:^|,) *(\w+)", package or listed))
    return names - sys.stdlib_module_names


def versions_of(libraries: Iterable[str]) -> dict[str, str]:
    found = {name: _version_of(name) for name in sorted(libraries) if name != "Python"}
    return {"Python": platform.python_version(), **found}


def _version_of(name: str) -> str:
    # Past a lazy module's own hooks, which would load it.
    loaded: dict[str, object]
    loaded = tried(lambda: object.__getattribute__(sys.modules[name], "__dict__"), {})
    if isinstance(version := loaded.get("__version__"), str):
        return version[:40]
    if not loaded and not tried(lambda: util.find_spec(name) is not None, False):
        return "is not installed"
    return tried(lambda: metadata.version(_DISTRIBUTIONS.get(name, name)), "is installed")
