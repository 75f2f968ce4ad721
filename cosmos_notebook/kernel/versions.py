"""The versions of the libraries that some code imports, learnt without importing any."""

import platform
import re
import sys
from collections.abc import Iterable
from importlib import metadata, util

from .caution import tried

# Common libraries that are installed under another name than they are imported by. They are
# listed here because asking every distribution what it holds takes a tenth of a second.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "skimage": "scikit-image", "PIL": "pillow"}
_DISTRIBUTIONS |= {"cv2": "opencv-python", "yaml": "PyYAML", "bs4": "beautifulsoup4"}
_IMPORT = re.compile(r"^[ \t]*(?:from +(\w+)[\w.]* +import\b|import +([\w., ]+))", re.MULTILINE)
_FIRST_WORD_OF_EACH_ITEM = re.compile(r"(?:^|,) *(\w+)")  # "a.b as c, d" gives "a" and "d".


def libraries_in(source: str) -> set[str]:
    """Return the top-level packages that the source imports, except the standard library's."""
    names = set[str]()
    for after_from, after_import in _IMPORT.findall(source):
        names.update(_FIRST_WORD_OF_EACH_ITEM.findall(after_from or after_import))
    return names - sys.stdlib_module_names


def versions_of(libraries: Iterable[str]) -> dict[str, str]:
    """Return the version of Python and of each library, by name.

    `libraries` may be the keys of an earlier result, and so may include "Python".
    """
    found = {name: _version_of(name) for name in sorted(libraries) if name != "Python"}
    return {"Python": platform.python_version(), **found}


def _version_of(name: str) -> str:
    """Return a library's version or, where there is none, words that say if it is installed."""
    # `object.__getattribute__` goes past a lazy module's own hooks, which would load it.
    module_globals: dict[str, object]
    module_globals = tried(lambda: object.__getattribute__(sys.modules[name], "__dict__"), {})
    version = module_globals.get("__version__")
    if isinstance(version, str):
        return version[:40]
    is_loaded = bool(module_globals)
    if not is_loaded and tried(lambda: util.find_spec(name), None) is None:
        return "is not installed"
    return tried(lambda: metadata.version(_DISTRIBUTIONS.get(name, name)), "is installed")
