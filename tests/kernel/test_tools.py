"""The python tool, in this process."""

from unittest.mock import patch

import pytest
from IPython.core.interactiveshell import InteractiveShell

from cosmos_notebook.kernel.tools import Kernel, KernelTools
from cosmos_notebook.tools.effects import TurnEffects


def test_an_interrupt_just_before_the_code_does_not_bar_later_turns(tmp_path):
    kernel = Kernel(InteractiveShell())
    interrupted = patch.object(kernel.modules, "note", side_effect=KeyboardInterrupt)
    with interrupted, pytest.raises(KeyboardInterrupt):
        KernelTools(kernel).run("1", TurnEffects(tmp_path), print)
    assert not kernel.running
