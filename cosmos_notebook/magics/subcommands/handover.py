"""The subcommands that make a notebook ready for someone else: a check, and a frozen copy."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...checking.check import Check, check_file, check_open
from ...checking.report import report_of
from ...checking.running import DEFAULT_SECONDS
from ...document.reading import SOURCE_NOTES
from ...document.saved import notebook_of
from ...errors import Interrupted
from ...modes import is_in_a_check
from ...tools.tool import OnProgress
from .declaring import Flag, subcommand
from .invocation import Invocation

_TIMEOUT = Flag(
    "--timeout",
    "Stop the check after so long.",
    value="SECONDS",
    type=float,
    default=DEFAULT_SECONDS,
)
_PROGRESS_WIDTH = 40


@subcommand("Run the notebook in a new kernel, and say what fails or differs.", flags=[_TIMEOUT])
def check(call: Invocation) -> None:
    app = call.app
    check_this_notebook = partial(check_open, app.document(), app.history(), in_a_turn=False)
    _show_check(call, check_this_notebook)


@subcommand(
    "Write a copy of the notebook with no agent in it.",
    words="PATH",
    flags=[
        Flag("--force", "Replace a file that is there."),
        Flag("--clean", "Leave out the prompts and answers, and keep the work."),
        Flag("--check", "Then run the copy in a new kernel."),
        _TIMEOUT,
    ],
)
def freeze(call: Invocation) -> None:
    from ...handover.freezer import freeze as write_frozen_copy

    app = call.app
    folder = app.folder
    document = app.document()
    snapshot = document.look()
    file = document.file_named(snapshot.name)
    conversations = app.conversations.values()
    # The recordings of this kernel's turns are passed on, since they may be newer than the file.
    turns = [turn for each in conversations for turn in each.turns]
    out_of_date = [marked.past for each in conversations for marked in each.marked]
    copy = Path(call.text).expanduser().absolute()
    report_lines = write_frozen_copy(
        notebook_of(snapshot.cells, file),
        folder / (snapshot.name or "unknown"),
        copy,
        force=call.flags.force,
        clean=call.flags.clean,
        used=[turn.recording for turn in turns if turn.recording],
        marked={turn.recording for turn in out_of_date if turn.recording},
    )
    # Say so if the cells came from the saved file or the kernel's log, and not the open page.
    report_lines[0] += SOURCE_NOTES[snapshot.source].format(saved=snapshot.saved)
    call.say("\n".join(report_lines))
    if call.flags.check:
        _show_check(call, partial(check_file, copy))


def _show_check(call: Invocation, run: Callable[[float, OnProgress], Check]) -> None:
    """Call `run` with the timeout, showing its progress, and then show its report.

    It does nothing in a check's own kernel, or a notebook that checks itself would never end.
    """

    def show_progress(text: str) -> None:
        if call.app.screen.attended:
            with call.app.screen.quietly():
                print(text.ljust(_PROGRESS_WIDTH), end="\r", flush=True)

    if is_in_a_check():
        return
    try:
        result = run(call.flags.timeout, show_progress)
    except KeyboardInterrupt:
        raise Interrupted("The check was stopped, and its kernel has ended.") from None
    finally:
        show_progress("")  # Blanks the line.
    call.show(report_of(result, call.masker))
