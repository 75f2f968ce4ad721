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
    """Prints on the user's own thread: from another, a kernel may pick the wrong cell.

    A notebook saves what `input()` echoes, so there `hide_typing` is set.
    """

    def __init__(
        self, stream: TextIO, mask: Masker, *, attended: bool, hide_typing: bool = False
    ) -> None:
        self.attended = attended
        self._stream = stream
        self._mask = mask
        self._hide_typing = hide_typing
        self._said: dict[int, str] = {}
        self._panels: dict[str, str] = {}
        self._open_line: int | None = None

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
        for block in list(turn.blocks):
            said = self._said.get(id(block), "")
            text = self._text_of(block)
            if text == said or (isinstance(block, ToolCall) and block.status == "waiting"):
                continue
            self._said[id(block)] = text
            if not isinstance(block, Text):
                self._line(text)
                continue
            if self._open_line not in (None, id(block)):
                self._write("\n")
            self._write(text.removeprefix(said))
            self._open_line = None if text.endswith("\n") else id(block)
        news = turn.panels | {"silence": "Still waiting." if turn.gone_quiet else ""}
        for slot, text in news.items():
            if text and self._panels.get(slot) != text:
                self._line(text)
        self._panels = news

    def _text_of(self, block: Block) -> str:
        """The model's words are printed as they come, before a secret in them could be known."""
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
            dialog.reply(self._read(dialog))
        except EOFError:
            pass
        finally:
            dialog.drop("cancelled")

    def _read(self, dialog: Dialog) -> DialogReply:
        read = getpass.getpass if self._hide_typing else input
        if dialog.kind == "input":
            return read("Answer: ")
        if dialog.kind == "editor":
            lines = list(
                iter(lambda: read("New text (a lone . ends it; at once, keeps it): "), ".")
            )
            return "\n".join(lines) if lines else dialog.text
        if dialog.kind == "confirm":
            return input("Yes or no? [y/N] ").strip().lower() in ("y", "yes")
        if dialog.kind == "select":
            numbered = {str(number): option for number, option in enumerate(dialog.options, 1)}
            while (typed := input("Number (Enter cancels): ").strip()) and typed not in numbered:
                self._line(f"Give a number from 1 to {len(numbered)}.")
            return numbered.get(typed)
        typed = input(
            "Allow? [y]es, for this [t]urn, [a]lways, [N]o, or a reason to deny: "
        ).strip()
        if typed.lower() in ("y", "yes", "t", "turn", "a", "always"):
            return Verdict(allowed=True, always=typed[0] in "aA", for_turn=typed[0] in "tT")
        return Verdict(allowed=False, reason="" if typed.lower() in ("n", "no") else typed)
