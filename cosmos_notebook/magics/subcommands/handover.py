"""The subcommand that writes a copy of the notebook for someone without the agent."""

from pathlib import Path

from ...document.reading import SOURCE_NOTES
from ...document.saved import notebook_of
from .declaring import Flag, subcommand
from .invocation import Invocation


@subcommand(
    "Write a copy of the notebook with no agent in it.",
    "PATH",
    Flag("--force", "Replace a file that is there."),
    Flag("--clean", "Leave out the prompts and answers, and keep the work."),
)
def freeze(call: Invocation) -> None:
    from ...handover.freezer import freeze

    app = call.app
    folder = app.folder
    document = app.document()
    snapshot = document.look()
    file = document.file_named(snapshot.name)
    turns = [turn for each in app.conversations.values() for turn in each.turns]
    marked = [turn.past for each in app.conversations.values() for turn in each.marked]
    lines = freeze(
        notebook_of(snapshot.cells, file),
        folder / (snapshot.name or "unknown"),
        Path(call.text).expanduser().absolute(),
        force=call.flags.force,
        clean=call.flags.clean,
        used=[turn.recording for turn in turns if turn.recording],
        marked={turn.recording for turn in marked if turn.recording},
    )
    lines[0] += SOURCE_NOTES[snapshot.source].format(saved=snapshot.saved)
    call.say("\n".join(lines))
