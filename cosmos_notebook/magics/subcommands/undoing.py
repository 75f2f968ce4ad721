"""`%auggie undo` and `%auggie redo`."""

from functools import partial

from ...changes.change import Fate, Side
from ...errors import UsageError
from .declaring import Addresses, Flag, subcommand
from .invocation import Invocation

_SKIP = Flag("--skip", "Leave what failed last time as it is, and move the next turn.")


@subcommand(
    "Take back the latest turn that stands: its variables, files, cells and words.",
    flags=[_SKIP],
    addresses=Addresses.LATEST,
    alters_records=True,
)
def undo(call: Invocation) -> None:
    _move(call, Side.BEFORE, name="undo", heading="Undid “{}”. The agent no longer remembers it.")


@subcommand(
    "Take back the latest undo.", flags=[_SKIP], addresses=Addresses.LATEST, alters_records=True
)
def redo(call: Invocation) -> None:
    _move(call, Side.AFTER, name="redo", heading="Redid “{}”. The agent remembers it again.")


def _move(call: Invocation, to: Side, *, name: str, heading: str) -> None:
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
    past, outcome = call.perform(partial(conversation.move, to=to), doing=f"{name.capitalize()}ing")
    if call.app.buttons and call.app.cell_log:
        # The Undo and Redo buttons go under the turns that are now next.
        call.app.buttons.offer_moves(conversation, call.app.cell_log.notebook)
    lines = [heading.format(call.masker(past.prompt).removesuffix(".")), *outcome.lines()]
    failures = outcome.those(Fate.FAILED)
    if failures:
        lines += _advice_after_failure(call, to, name)
    call.say("\n".join(lines))


def _advice_after_failure(call: Invocation, to: Side, name: str) -> list[str]:
    """Say how to retry an undo or a redo that partly failed, and how to skip to any next turn."""
    lines = [f"`%auggie {name}` tries again."]
    undoing = call.conversation.undoing
    following = undoing.next_to_move(to) if undoing else None
    if following:
        prompt = call.masker(following.past.prompt)
        lines.append(f"`%auggie {name} --skip` leaves that, and goes on to {name} “{prompt}”.")
    return lines


def _is_left_over(call: Invocation, to: Side) -> bool:
    """Whether Run All has merely come upon an undo or a redo that was left in a cell.

    If so, the turns were replayed, and their recordings already say which of them are undone.
    """
    undoing = call.conversation.undoing
    next_turn = undoing.next_to_move(to) if undoing else None
    if next_turn and not next_turn.past.turn.replayed_from:
        return False  # That turn was live, so no recording has this undo or redo yet.
    has_had_a_turn = bool(call.conversation.latest)  # Even one that is now undone.
    return has_had_a_turn and call.app.is_in_run_all()
