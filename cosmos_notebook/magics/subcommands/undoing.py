"""`%auggie undo` and `%auggie redo`."""

from functools import partial

from ...changes.change import Fate, Side
from ...errors import UsageError
from .declaring import Addresses, Flag, subcommand
from .invocation import Invocation

_SKIP = Flag("--skip", "Leave what failed last time as it is, and move the next turn.")


@subcommand(
    "Take back the latest turn that stands: its variables, files, cells and words.",
    "",
    _SKIP,
    addresses=Addresses.LATEST,
    alters_records=True,
)
def undo(call: Invocation) -> None:
    _move(call, Side.BEFORE, "undo", "Undid “{}”. The agent no longer remembers it.")


@subcommand(
    "Take back the latest undo.", "", _SKIP, addresses=Addresses.LATEST, alters_records=True
)
def redo(call: Invocation) -> None:
    _move(call, Side.AFTER, "redo", "Redid “{}”. The agent remembers it again.")


def _move(call: Invocation, to: Side, name: str, heading: str) -> None:
    """Undo a turn (`to` is BEFORE) or redo one (AFTER), and report what moved.

    `name` is "undo" or "redo". `heading` is the report's first line, with {} for the turn's prompt.
    """
    conversation = call.conversation
    if any(job.in_background for job in conversation.queue.jobs):
        raise UsageError("A turn is still running. Wait for it, or stop it with `%auggie abort`.")
    if _is_left_over(call, to):
        call.say(f"Nothing to {name}: Run All keeps each turn as you left it.")
        return
    if call.flags.skip and conversation.undoing:
        conversation.undoing.give_up_on_failed()
    past, moved = call.perform(partial(conversation.move, to=to), f"{name.capitalize()}ing")
    if call.app.buttons and call.app.cell_log:
        call.app.buttons.offer_moves(conversation, call.app.cell_log.notebook)
    lines = [heading.format(call.masker(past.prompt)), *moved.lines()]
    if moved.those(Fate.FAILED):
        lines.append(f"`%auggie {name}` tries again.")
        following = conversation.undoing.next_to_move(to) if conversation.undoing else None
        if following:
            prompt = call.masker(following.past.prompt)
            lines.append(f"`%auggie {name} --skip` leaves that, and goes on to {name} “{prompt}”.")
    call.say("\n".join(lines))


def _is_left_over(call: Invocation, to: Side) -> bool:
    """Whether Run All has merely come upon an undo or a redo that was left in a cell.

    The turns were then replayed, and their recordings already have what it did.
    """
    undoing = call.conversation.undoing
    next_turn = undoing.next_to_move(to) if undoing else None
    if next_turn and not next_turn.past.turn.replayed_from:
        return False
    return bool(call.conversation.latest) and call.app.is_in_run_all()
