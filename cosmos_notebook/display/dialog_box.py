"""A Dialog as widgets. Their callbacks only settle its answer."""

import math
from functools import partial
from typing import Any

import ipywidgets

from ..text import reveal_hidden, without_controls
from ..turns.dialogs import Dialog, Verdict
from . import markup
from .widgets import Kit


class DialogBox:
    def __init__(self, dialog: Dialog) -> None:
        self._dialog = dialog
        self._kit = kit = Kit()
        self._countdown = kit.html()
        self.tick()
        self.widget = kit.column(
            kit.html(markup.frame(self._heading())),
            *self._controls(),
            self._countdown,
            border=f"1px solid {markup.RULE}",
            border_left=f"3px solid {markup.BLUE}",
            padding="6px 10px",
            margin="4px 0",
        )
        self.widget.add_class("auggie-dialog")

    def tick(self) -> None:
        if (left := self._dialog.seconds_left) is not None:
            self._countdown.value = markup.frame(markup.line(f"Expires in {math.ceil(left)} s"))

    def close(self) -> None:
        self._kit.close()

    def _heading(self) -> str:
        dialog = self._dialog
        title = markup.escape(reveal_hidden(without_controls(dialog.title)))
        parts = [f'<div role="alert" style="font-weight:600;white-space:pre-wrap">{title}</div>']
        for preview in dialog.previews:
            if len(dialog.previews) > 1:
                parts.append(
                    markup.line(reveal_hidden(preview.title), "font-weight:600;margin-top:6px")
                )
            shown = markup.code(reveal_hidden(preview.text), preview.language)
            parts.append(f'<div tabindex="0" style="max-height:32em;overflow-y:auto">{shown}</div>')
            lines = preview.text.count("\n") + 1
            if lines > 20:
                parts.append(markup.line(f"{lines:,} lines: scroll to see them all."))
            if preview.message:
                parts.append(markup.line(preview.message))
        style = markup.MUTED if dialog.kind == "approval" else "font-size:13px"
        return "".join(parts) + (markup.line(dialog.message, style) if dialog.message else "")

    def _controls(self) -> list[Any]:
        kit = self._kit
        dialog = self._dialog
        if dialog.kind == "approval":
            return [self._approval_row()]
        if dialog.kind == "confirm":
            yes = kit.button("Yes", partial(dialog.reply, True), button_style="primary")
            return [kit.row(yes, kit.button("No", partial(dialog.reply, False)))]

        def accept() -> None:
            dialog.reply(field.value)

        if dialog.kind == "select":
            labels = [(without_controls(option), option) for option in dialog.options]
            size = {"width": "auto", "max_width": "560px"}
            rows = max(2, min(len(labels), 8))
            field = kit.make(
                ipywidgets.Select, size, options=labels, rows=rows, description="Choose"
            )
        elif dialog.kind == "editor":
            text = dialog.text
            field = kit.make(
                ipywidgets.Textarea,
                {"width": "auto"},
                value=text,
                rows=min(max(4, text.count("\n") + 2), 20),
                description="Text",
                continuous_update=False,
            )
        else:
            field = kit.text("Answer", without_controls(dialog.text), accept)
        ok = kit.button("OK", accept, button_style="primary")
        cancel = kit.button("Cancel", partial(dialog.reply, None))
        return (
            [kit.row(field, ok, cancel)] if dialog.kind == "input" else [field, kit.row(ok, cancel)]
        )

    def _approval_row(self) -> Any:
        kit = self._kit
        reply = self._dialog.reply

        def deny() -> None:
            reply(Verdict(allowed=False, reason=reason.value.strip()))

        reason = kit.text("Reason", "why you deny it (optional)", deny)
        for_turn = partial(reply, Verdict(allowed=True, for_turn=True))
        always = partial(reply, Verdict(allowed=True, always=True))
        return kit.row(
            kit.button("Allow", partial(reply, Verdict(allowed=True)), button_style="primary"),
            kit.button("Allow for this turn", for_turn, tooltip="Every call, until this turn ends"),
            kit.button("Always allow", always, tooltip="This tool, until the kernel restarts"),
            kit.button("Deny", deny),
            reason,
        )
