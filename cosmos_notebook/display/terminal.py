"""A turn as streamed text, with `input()` for its dialogs."""

import getpass
from functools import partial
from typing import TextIO

from ..jobs.job import View
from ..masking.known import Masker
from ..text import reveal_hidden, without_controls
from ..turns.dialogs import Dialog, DialogReply, Verdict
from ..turns.masked import masked_block
from ..turns.turn import Block, Text, ToolCall, Turn
from .blocks import block_text
from .captions import footer


class TextView(View):
    """Prints a turn as it streams, on the main thread.

    From another thread, a kernel may print to the wrong cell. A notebook saves what `input()`
    echoes, so there `hide_typing` is set.
    """

    def __init__(
        self, stream: TextIO, mask: Masker, *, attended: bool, hide_typing: bool = False
    ) -> None:
        self.attended = attended
        self._stream = stream
        self._mask = mask
        self._hide_typing = hide_typing
        # Each block's text as last printed, by the block's `id`.
        self._printed: dict[int, str] = {}
        self._panels: dict[str, str] = {}  # Each panel's text when we last looked.
        self._open_line: int | None = None  # The `id` of the block whose line is unfinished.

    def show(self, turn: Turn) -> None:
        self.job.on_main(partial(self._catch_up, turn))

    def open(self, dialog: Dialog) -> None:
        self.job.on_main(partial(self._ask, dialog))

    def close(self, turn: Turn, *, show_error: bool = False) -> None:
        self._catch_up(turn)
        if turn.shown_value:
            self._line(self._mask(turn.shown_value.text))
        if turn.model or turn.messages:
            self._line(self._mask("\n".join([*turn.footnotes, footer(turn)])))

    def _catch_up(self, turn: Turn) -> None:
        """Print whatever is new in the turn since the last time."""
        for block in list(turn.blocks):
            self._print_block(block)
        panels = turn.panels | {"silence": "Still waiting." if turn.gone_quiet else ""}
        for slot, text in panels.items():
            if text and self._panels.get(slot) != text:
                self._line(text)
        self._panels = panels

    def _print_block(self, block: Block) -> None:
        """Print the new end of the model's words, or a new line for another block that changed."""
        printed = self._printed.get(id(block), "")
        text = self._text_of(block)
        if text == printed or (isinstance(block, ToolCall) and block.status == "waiting"):
            return
        self._printed[id(block)] = text
        if not isinstance(block, Text):
            self._line(text)
            return
        if self._open_line not in (None, id(block)):
            self._write("\n")
        self._write(text.removeprefix(printed))
        self._open_line = None if text.endswith("\n") else id(block)

    def _text_of(self, block: Block) -> str:
        """Return a block as text, masked unless it is the model's words.

        Those are printed as they come, before a secret in them could be known.
        """
        return block_text(block if isinstance(block, Text) else masked_block(block, self._mask))

    def _line(self, text: str) -> None:
        if self._open_line is not None:
            self._write("\n")
        self._write(text + "\n")
        self._open_line = None

    def _write(self, text: str) -> None:
        self._stream.write(without_controls(text))
        self._stream.flush()

    def _ask(self, dialog: Dialog) -> None:
        """Print a dialog and read its answer. If reading fails or is interrupted, cancel it."""
        if dialog.answer.done():
            return
        lines = [dialog.title, dialog.text]
        for preview in dialog.previews:
            if preview.title != dialog.title:
                lines.append(preview.title)
            lines += [preview.text, preview.more, preview.message]
        lines.append(dialog.message)
        lines += [f"  {number}. {option}" for number, option in enumerate(dialog.options, 1)]
        if (left := dialog.seconds_left) is not None:
            lines.append(f"This expires in {left:.0f} s.")
        self._line(reveal_hidden("\n".join(filter(None, lines))))
        try:
            dialog.reply(self._read_reply(dialog))
        except EOFError:
            pass
        finally:
            dialog.drop("cancelled")

    def _read_reply(self, dialog: Dialog) -> DialogReply:
        read = getpass.getpass if self._hide_typing else input
        if dialog.kind == "input":
            return read("Answer: ")
        if dialog.kind == "editor":
            read_line = partial(read, "New text (a lone . ends it; at once, keeps it): ")
            lines = list(iter(read_line, "."))
            return "\n".join(lines) if lines else dialog.text
        if dialog.kind == "confirm":
            return input("Yes or no? [y/N] ").strip().lower() in ("y", "yes")
        if dialog.kind == "select":
            return self._read_choice(dialog)
        return self._read_verdict()

    def _read_choice(self, dialog: Dialog) -> str | None:
        """Ask until the user gives an option's number. Returns None if they cancel."""
        numbered = {str(number): option for number, option in enumerate(dialog.options, 1)}
        while True:
            typed = input("Number (Enter cancels): ").strip()
            if not typed or typed in numbered:
                return numbered.get(typed)
            self._line(f"Give a number from 1 to {len(numbered)}.")

    def _read_verdict(self) -> Verdict:
        question = "Allow? [y]es, for this [t]urn, [a]lways, [N]o, or a reason to deny: "
        typed = input(question).strip()
        if typed.lower() in ("y", "yes", "t", "turn", "a", "always"):
            return Verdict(allowed=True, always=typed[0] in "aA", for_turn=typed[0] in "tT")
        return Verdict(allowed=False, reason="" if typed.lower() in ("n", "no") else typed)
