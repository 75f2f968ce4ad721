"""Makes widgets that are closed together."""

import threading
from collections.abc import Callable
from typing import Any

import ipywidgets

_WAIT_FOR_TEXT_SECONDS = 0.7
_WAIT_FOR_KEYS_SECONDS = 0.25
_CLOSED_AT_ONCE = 100
_CLOSING_PAUSE = 0.3


class Kit:
    """Makes widgets, and remembers them so as to close them together.

    Layouts and styles are widgets too, so equal ones are shared.
    """

    def __init__(self) -> None:
        self._made: list[Any] = []
        self._shared: dict[object, Any] = {}

    def make(self, kind: Any, layout: dict[str, str] | None = None, **traits: Any) -> Any:
        """Make a widget of the ipywidgets class `kind`."""
        traits["layout"] = self._share(ipywidgets.Layout, layout or {})
        if style := kind.class_traits().get("style"):
            traits["style"] = self._share(style.klass, {})
        widget = kind(**traits)
        self._made.append(widget)
        return widget

    def html(self, value: str = "", **layout: str) -> Any:
        layout = {"margin": "0", **layout}
        return self.make(ipywidgets.HTMLMath, layout, value=value, _dom_classes=["auggie-piece"])

    def column(self, *children: Any, **layout: str) -> Any:
        return self.make(ipywidgets.VBox, {"overflow": "visible", **layout}, children=children)

    def row(self, *children: Any) -> Any:
        layout = {"flex_flow": "row wrap", "align_items": "center"}
        return self.make(ipywidgets.HBox, layout, children=children)

    def button(self, label: str, action: Callable[[], object], **traits: Any) -> Any:
        layout = {"width": "auto", "min_width": "72px", "max_width": "100%"}
        button = self.make(ipywidgets.Button, layout, description=label, **traits)
        button.on_click(lambda _: action())
        return button

    def checkbox(self, label: str) -> Any:
        """Make a checkbox that starts ticked."""
        layout = {"width": "auto", "flex": "none", "margin": "6px 0 0"}
        return self.make(ipywidgets.Checkbox, layout, description=label, value=True, indent=False)

    def text(
        self, label: str, hint: str, on_enter: Callable[[], object], *, as_typed: bool = False
    ) -> Any:
        """Make a one-line text box. With `as_typed`, the kernel has the text before Enter."""
        layout = {"flex": "1 1 240px", "width": "auto", "max_width": "560px"}
        box = self.make(
            ipywidgets.Text, layout, description=label, placeholder=hint, continuous_update=as_typed
        )
        _when_entered(box, on_enter, _WAIT_FOR_KEYS_SECONDS if as_typed else _WAIT_FOR_TEXT_SECONDS)
        return box

    def close(self) -> None:
        # Boxes go first, so that a page that reloads meanwhile finds none with a closed child.
        made = sorted(self._made, key=lambda each: not isinstance(each, ipywidgets.Box))
        _close_gradually([*made, *self._shared.values()])
        self._made = []
        self._shared = {}

    def _share(self, kind: Any, traits: dict[str, str]) -> Any:
        """Return the one layout or style of this class with these traits."""
        key = (kind, *traits.items())
        if key not in self._shared:
            self._shared[key] = kind(**traits)
        return self._shared[key]


def _close_gradually(widgets: list[Any]) -> None:
    """Close widgets in batches, with pauses between.

    Each close is a message, and past 1,000 unread ones a kernel drops even the cell's end.
    """
    for widget in widgets[:_CLOSED_AT_ONCE]:
        widget.close()
    if rest := widgets[_CLOSED_AT_ONCE:]:
        timer = threading.Timer(_CLOSING_PAUSE, _close_gradually, [rest])
        timer.daemon = True
        timer.start()


def _when_entered(box: Any, action: Callable[[], object], patience: float) -> None:
    """Call `action` once for each Enter in a text box, when the box's text has arrived.

    The browser sends Enter first, and then the text, but only if that has changed. So we act when
    the text comes, or else after `patience` seconds.
    """
    enters: list[threading.Timer] = []  # The timer of an Enter that is waiting, if one is.

    def act(*_: object) -> None:
        try:
            enters.pop().cancel()
        except IndexError:  # The box lost the focus, or this Enter has been dealt with.
            return
        action()

    def hear(_box: object, content: dict[str, Any], _buffers: object) -> None:
        if content.get("event") == "submit" and not enters:
            timer = threading.Timer(patience, act)
            enters.append(timer)
            timer.start()

    box.on_msg(hear)
    box.observe(act, "value")
