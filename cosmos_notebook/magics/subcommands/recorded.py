"""Subcommands on the recordings in `.auggie`."""

import json
from pathlib import Path

from ...display.reports import Report
from ...document.reading import SOURCE_NOTES
from ...document.saved import notebook_of
from ...errors import UsageError
from ...jobs.dialog import Dialog
from ...recordings.store import RecordingStore, read_recording, write_recording
from ...text import count, one_line
from .call import Call


def trust(call: Call) -> None:
    files = RecordingStore(call.notebook.folder).files()
    unsigned = [s for path in files if (s := read_recording(path, call.say)) and not s.signed]
    if not unsigned:
        call.say("Every recording here is already signed.")
        return
    report = Report()
    for stored in unsigned:
        if calls := stored.recording.calls.values():
            report.say(f"For the prompt: {one_line(stored.recording.prompt)}")
        for each in calls:
            if each.name == "python":
                report.code(str(each.arguments.get("code")), "python")
            else:
                report.code(f"{each.name} {json.dumps(each.arguments, ensure_ascii=False)}")
    call.show(report if report.html else report.say("These recordings run no code."))
    number = count(len(unsigned), "recording")
    question = Dialog("confirm", f"Sign {number}?", "The code above will then run without asking.")
    if not call.flags.yes and call.ask(question, "Add --yes to sign them.") is not True:
        call.say("Nothing was signed.")
        return
    try:
        for stored in unsigned:  # What was shown, even if the file has changed since.
            write_recording(stored.path, stored.recording)
    except OSError as error:
        raise UsageError(f"Cannot sign the recordings: {error}.") from None
    call.say(f"Signed {number}.")


def accept(call: Call) -> None:
    conversation = call.conversation
    notebook = call.notebook
    marked = list(conversation.marked)[0 if call.flags.all else -1 :]
    if not marked:
        raise UsageError("No answer in this conversation is marked as out of date.")
    notebook.runner.perform(conversation, lambda _: conversation.accept(marked))
    for each in marked:
        if notebook.actions and notebook.cell_log and each.origin.cell:
            notebook.actions.withdraw((notebook.cell_log.notebook, each.origin.cell))
    call.say(f"Accepted {count(len(marked), 'answer')} as current.")


def forget(call: Call) -> None:
    which = "all" if call.flags.all else call.text.lower() or "last"
    if which not in ("last", "all"):
        raise UsageError("Use `%auggie forget` for the last turn, or `%auggie forget all`.")
    last = latest[0].recording if (latest := call.conversation.latest) else None
    store = RecordingStore(call.notebook.folder)
    paths = [*store.files(), *store.map_files()] if which == "all" else [last] if last else []
    paths = [path for path in paths if path.exists()]
    try:
        for path in paths:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot delete the recording: {error}.") from None
    done = f"Deleted {count(len(paths), 'recording')}."
    call.say(f"{done} The agent keeps its own files of conversations: see `%auggie delete`.")


def freeze(call: Call) -> None:
    from ..freezing.freezer import freeze

    notebook = call.notebook
    folder = notebook.folder
    document = notebook.document()
    snapshot = document.look()
    file = document.file_named(snapshot.name)
    turns = [turn for each in notebook.conversations.values() for turn in each.history.turns]
    marked = [turn for each in notebook.conversations.values() for turn in each.marked]
    lines = freeze(
        notebook_of(snapshot.cells, file),
        folder / (snapshot.name or "unknown"),
        Path(call.text).expanduser().absolute(),
        force=call.flags.force,
        shown={turn.recording for turn in turns if turn.recording},
        marked={turn.recording for turn in marked if turn.recording},
    )
    lines[0] += SOURCE_NOTES[snapshot.source].format(saved=snapshot.saved)
    call.say("\n".join(lines))
