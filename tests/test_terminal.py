import os
import sys
import threading

import pexpect

from cosmos_notebook.testing import Reply
from tests.support.tools import DIALOGS
from tests.support.world import calls


def test_terminal_ipython_streams_asks_and_is_interrupted(both):
    env = os.environ | both.env | both.with_extensions(DIALOGS) | {"PROMPT_TOOLKIT_NO_CPR": "1"}
    flags = ["-m", "IPython", "--no-banner", "--colors=nocolor", "--ext=cosmos_notebook"]
    terminal = both.keep(
        pexpect.spawn(sys.executable, flags, cwd=both.folder, env=env, encoding="utf-8", timeout=40)
    )

    def enter(number, source):
        terminal.expect_exact(f"In [{number}]:")
        terminal.send(f"\x1b[200~{source}\x1b[201~\x1b\r")  # A paste, and then Alt+Enter.

    touch = [("bash", {"command": "touch made"})]
    both.model.say(Reply("First words", touch, hold=(hold := threading.Event())))
    both.model.say(calls("python", code="n = 6 * 7"), "All done.")
    enter(1, "%%auggie\nGo")
    terminal.expect_exact("First words")
    hold.set()
    for shown in ("touch made", "n = 6 * 7"):
        terminal.expect_exact("Run this")
        terminal.expect_exact(shown)
        terminal.expect_exact("Allow?")
        terminal.sendline("y")
    terminal.expect_exact("All done.")
    assert (both.folder / "made").exists()

    enter(2, "%%auggie\n/select")
    terminal.expect_exact("Number")
    terminal.sendline("2")
    terminal.expect_exact('got "green"')

    both.model.say(Reply("Half", hold=threading.Event()))
    enter(3, "%%auggie\nGo on")
    terminal.expect_exact("Half")
    terminal.sendintr()
    terminal.expect_exact("KeyboardInterrupt: Stopped")
    enter(4, "print(n + 1000); exit()")
    terminal.expect_exact("1042")
    terminal.expect(pexpect.EOF)


def test_a_plain_script_asks_on_its_terminal(world):
    world.model.say(calls("bash", command="touch made"), "Touched.")
    script = ["-c", "from cosmos_notebook import auggie; print(auggie.ask('Go').upper())"]
    options = {"cwd": world.folder, "env": os.environ | world.env, "timeout": 40}
    terminal = world.keep(pexpect.spawn(sys.executable, script, **options))
    terminal.expect_exact("Allow?")
    terminal.sendline("y")
    terminal.expect_exact("TOUCHED.")
    assert (world.folder / "made").exists()
