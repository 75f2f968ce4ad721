"""The Notebook that Python code is running in."""

import sys
from functools import cache

from .extension import magics_of
from .notebook import Notebook
from .settings import Auggie


def current_notebook() -> Notebook:
    """The running IPython's, loading the extension if need be. Else the script's."""
    if not (shell := sys.modules["IPython"].get_ipython()):
        return _script_notebook()
    if magics_of(shell) is None:
        shell.extension_manager.load_extension("cosmos_notebook")
    magics = magics_of(shell)
    assert magics
    return magics.notebook


@cache
def _script_notebook() -> Notebook:
    return Notebook(None, Auggie(), None)
