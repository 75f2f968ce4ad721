"""Subcommands on the recordings in `.auggie`.

A "signed" recording's code replays without asking. A "marked" turn is a replayed answer that may be
out of date. A subcommand that is left in a cell must not act on those at each Run All.
"""

import json
from pathlib import Path

from ...display.reports import Report
from ...errors import NewerFormat, UsageError
from ...mapping.recorded import is_newer_map_file
from ...recordings.store import (
    RecordingStore,
    Stored,
    is_of_a_newer_release,
    read_recording,
    sign_as_read,
)
from ...text import count, one_line
from ...turns.actions import RunsPython
from ...turns.dialogs import Dialog
from .declaring import Addresses, Flag, subcommand
from .invocation import Invocation

_NONE_MARKED = "No answer in this conversation is marked as out of date."


@subcommand(
    "Show the code in recordings that were made elsewhere, and sign them.",
    flags=[Flag("--yes", "Sign without asking.")],
    alters_records=True,
)
def trust(call: Invocation) -> None:
    files = RecordingStore(call.app.folder).files()
    # A file that cannot be read gives None, and `call.say` reports why.
    recordings = [read_recording(path, call.say) for path in files]
    unsigned = [stored for stored in recordings if stored and not stored.signed]
    if not unsigned:
        call.say("Every recording here is already signed.")
        return
    call.show(_report_of_calls(unsigned))
    number = count(len(unsigned), "recording")
    question = Dialog("confirm", f"Sign {number}?", "The code above will then run without asking.")
    if not (call.flags.yes or call.confirms(question, if_unattended="Add --yes to sign them.")):
        call.say("Nothing was signed.")
        return
    try:
        for stored in unsigned:
            sign_as_read(stored)  # Signs what was shown, even if the file has changed since.
    except OSError as error:
        raise UsageError(f"Cannot sign the recordings: {error}.") from None
    call.say(f"Signed {number}.")


def _report_of_calls(recordings: list[Stored]) -> Report:
    """List the calls that these recordings would replay, for the user to read before signing."""
    report = Report()
    for stored in recordings:
        tool_calls = stored.recording.calls.values()
        if tool_calls:
            report.say(f"For the prompt: {one_line(stored.recording.prompt)}")
        for each in tool_calls:
            # The arguments are what runs, so show plain code only if they say just the same.
            if isinstance(each.action, RunsPython) and each.arguments == {"code": each.action.code}:
                report.code(each.action.code, "python")
            else:
                report.code(f"{each.name} {json.dumps(each.arguments, ensure_ascii=False)}")
    if not report.html:  # Nothing was added.
        report.say("These recordings run no code.")
    return report


@subcommand(
    "Take the last answer that may be out of date for current.",
    flags=[Flag("--all", "Every such answer of the conversation.")],
    addresses=Addresses.LATEST,
    alters_records=True,
)
def accept(call: Invocation) -> None:
    conversation = call.conversation
    app = call.app
    if app.is_in_run_all():
        call.say("Nothing was accepted, because this cell was not run by itself.")
        return
    marked = list(conversation.marked) if call.flags.all else conversation.marked[-1:]
    if not marked:
        call.say(_NONE_MARKED)
        return
    app.runner.perform(conversation, lambda _: conversation.accept(marked))
    for turn in marked:
        if app.buttons and app.cell_log and turn.cell:  # Remove "Accept" and the other buttons.
            app.buttons.withdraw((app.cell_log.notebook, turn.cell))
    done = f"Accepted {count(len(marked), 'answer')} as current."
    if conversation.marked:
        done += (
            f" Still marked: {len(conversation.marked)}. `%auggie accept --all` takes those too."
        )
    call.say(done)


@subcommand(
    "Run all cells, and ask each answer that may be out of date again.",
    addresses=Addresses.LATEST,
    alters_records=True,
)
def again(call: Invocation) -> None:
    app = call.app
    if app.is_in_run_all():
        call.say("Nothing was asked again, because this cell was not run by itself.")
        return
    if not (app.buttons and app.front_end and call.conversation.marked):
        call.say(_NONE_MARKED)
        return
    page = app.front_end.page
    # This counts the marked cells, and starts Run All if there is a page to do that.
    asked = app.buttons.ask_marked_again(call.conversation, app.front_end.log.notebook, page)
    if page:
        call.say(f"Running all cells, and asking {count(asked, 'cell')} again.")
    else:
        call.say(
            f"This editor cannot run cells for us. Run All now asks {count(asked, 'cell')} again."
        )


@subcommand(
    "Delete the last turn's recording.",
    words="last|all",
    flags=[Flag("--all", "Every recording in this folder.")],
    addresses=Addresses.LATEST,
    alters_records=True,
)
def forget(call: Invocation) -> None:
    which = "all" if call.flags.all else call.text.lower() or "last"
    if which not in ("last", "all"):
        raise UsageError("Use `%auggie forget` for the last turn, or `%auggie forget all`.")
    latest = call.conversation.latest
    paths = [latest.recording] if latest and latest.recording else []
    if latest and latest.shelf:
        latest.shelf.carry(None)  # Drops the copy in the metadata of the prompt's cell.
    store = RecordingStore(call.app.folder)
    if which == "all":
        paths = [*store.files(), *store.map_files(), *store.talk_files()]
    deleted = _delete_recordings(call, paths)
    done = f"Deleted {count(deleted, 'recording')}."
    call.say(f"{done} The agent keeps its own files of conversations: see `%auggie delete`.")


def _delete_recordings(call: Invocation, paths: list[Path]) -> int:
    """Delete the files, and return how many. A newer release's files are reported, and kept."""
    newer = [path for path in paths if is_of_a_newer_release(path) or is_newer_map_file(path)]
    for path in newer:
        call.say(str(NewerFormat(path.name)))
    paths = [path for path in paths if path.exists() and path not in newer]
    try:
        for path in paths:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot delete the recording: {error}.") from None
    return len(paths)
