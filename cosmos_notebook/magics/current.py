"""The App that Python code is running in."""

import sys
from functools import cache

from ..app.app import App
from ..app.settings import Auggie
from .extension import magics_of


def current_app() -> App:
    """Return the running IPython's App, loading the extension if need be, or else the script's."""
    if not (shell := sys.modules["IPython"].get_ipython()):
        return _script_app()
    if magics_of(shell) is None:
        shell.extension_manager.load_extension("cosmos_notebook")
    magics = magics_of(shell)
    assert magics
    return magics.app


@cache
def _script_app() -> App:
    return App(None, Auggie(), None)
