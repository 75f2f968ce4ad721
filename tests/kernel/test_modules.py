"""Noting which of the user's modules are loaded."""

import gc
import sys
import types

from cosmos_notebook.kernel.modules import Modules


def test_modules_are_noted_while_others_are_being_imported(tmp_path, monkeypatch):
    """Python 3.11 collects garbage in the middle of a C call, and other threads then run."""
    helper = types.ModuleType("helper")
    helper.__file__ = str(tmp_path / "helper.py")
    (tmp_path / "helper.py").write_text("")
    monkeypatch.setitem(sys.modules, "helper", helper)

    def import_another(_phase, _info):
        name = f"imported_meanwhile_{len(sys.modules)}"
        monkeypatch.setitem(sys.modules, name, None)

    modules = Modules()
    thresholds = gc.get_threshold()
    gc.collect()  # It empties the stock of spare tuples, whose reuse starts no collection.
    gc.callbacks.append(import_another)
    gc.set_threshold(50)
    try:
        modules.note()
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(import_another)
    assert modules.loaded_from(tmp_path / "helper.py") == "helper"
