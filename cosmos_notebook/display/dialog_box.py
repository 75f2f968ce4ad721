"""A Dialog as widgets. Their callbacks only settle its answer."""

import math
from functools import partial
from typing import Any

import ipywidgets

from ..text import reveal_hidden, without_controls
from ..turns.dialogs import Dialog, Verdict
from . import markup
from .review import Part, parts_of
from .widgets import Kit


class DialogBox:
    def __init__(self, dialog: Dialog) -> None:
        self._dialog = dialog
        kit = Kit()
        self._kit = kit
        self._countdown = kit.html()
        self._choices: list[tuple[Any, Part]] = []  # Each checkbox, with the part that it allows.
        self.tick()
        self.widget = kit.column(
            kit.html(markup.frame(self._heading())),
            *self._review(),
            *self._controls(),
            self._countdown,
            border=f"1px solid {markup.RULE}",
            border_left=f"3px solid {markup.BLUE}",
            padding="6px 10px",
            margin="4px 0",
        )
        self.widget.add_class("auggie-dialog")

    def tick(self) -> None:
        """Update the countdown of a dialog that expires."""
        if (left := self._dialog.seconds_left) is not None:
            self._countdown.value = markup.frame(markup.line(f"Expires in {math.ceil(left)} s"))

    def close(self) -> None:
        self._kit.close()

    def _heading(self) -> str:
        dialog = self._dialog
        title = markup.escape(reveal_hidden(without_controls(dialog.title)))
        return f'<div role="alert" style="font-weight:600;white-space:pre-wrap">{title}</div>'

    def _review(self) -> list[Any]:
        """Make the widgets for the previews and the message.

        Several parts get a checkbox each. The previews scroll, so that the buttons stay in sight.
        """
        kit = self._kit
        dialog = self._dialog
        parts = parts_of(dialog.previews)
        shown = []
        for part in parts:
            if len(parts) > 1:
                choice = kit.checkbox(part.heading)
                self._choices.append((choice, part))
                shown.append(choice)
            elif len(dialog.previews) > 1:
                shown.append(kit.html(markup.frame(markup.line(part.heading, "font-weight:600"))))
            html = f'<div tabindex="0">{part.html(is_alone=len(parts) == 1)}</div>'
            shown.append(kit.html(markup.frame(html), flex="none"))
        review = [kit.column(*shown, max_height="50vh", overflow="hidden auto")] if shown else []
        if dialog.message:
            style = markup.MUTED if dialog.kind == "approval" else "font-size:13px"
            review.append(kit.html(markup.frame(markup.line(dialog.message, style))))
        return review

    def _controls(self) -> list[Any]:
        """Make the buttons, and any field, with which the user answers this kind of dialog."""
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
            field = self._list_of_options()
        elif dialog.kind == "editor":
            field = self._editor()
        else:
            field = kit.text("Answer", without_controls(dialog.text), accept)
        ok = kit.button("OK", accept, button_style="primary")
        cancel = kit.button("Cancel", partial(dialog.reply, None))
        if dialog.kind == "input":
            return [kit.row(field, ok, cancel)]
        return [field, kit.row(ok, cancel)]

    def _list_of_options(self) -> Any:
        labels = [(without_controls(option), option) for option in self._dialog.options]
        size = {"width": "auto", "max_width": "560px"}
        rows = max(2, min(len(labels), 8))
        return self._kit.make(
            ipywidgets.Select, size, options=labels, rows=rows, description="Choose"
        )

    def _editor(self) -> Any:
        text = self._dialog.text
        return self._kit.make(
            ipywidgets.Textarea,
            {"width": "auto"},
            value=text,
            rows=min(max(4, text.count("\n") + 2), 20),
            description="Text",
            continuous_update=False,
        )

    def _approval_row(self) -> Any:
        kit = self._kit
        reply = self._dialog.reply

        def deny() -> None:
            reply(Verdict(allowed=False, reason=reason.value.strip()))

        def allow(*, for_turn: bool = False, always: bool = False) -> None:
            unticked = (part for checkbox, part in self._choices if not checkbox.value)
            left_out = frozenset(at for part in unticked for at in part.previews)
            reply(Verdict(True, always, reason.value.strip(), for_turn, left_out))

        reason = kit.text("Reason", "why you deny it (optional)", deny)
        for_turn = partial(allow, for_turn=True)
        always = partial(allow, always=True)
        return kit.row(
            kit.button("Allow", allow, button_style="primary"),
            kit.button("Allow for this turn", for_turn, tooltip="Every call, until this turn ends"),
            kit.button("Always allow", always, tooltip="This tool, until the kernel restarts"),
            kit.button("Deny", deny),
            reason,
        )
