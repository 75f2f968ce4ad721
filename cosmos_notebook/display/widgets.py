"""Makes widgets that are closed together."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import ipywidgets

_VALUE_FOLLOWS_ENTER = 0.1


class Kit:
    """Widgets of one kind share a layout and a style, which are widgets too."""

    def __init__(self) -> None:
        self._made: list[Any] = []
        self._shared: dict[object, Any] = {}

    def make(self, kind: Any, layout: dict[str, str] | None = None, **traits: Any) -> Any:
        traits["layout"] = self._share(ipywidgets.Layout, layout or {})
        if style := kind.class_traits().get("style"):
            traits["style"] = self._share(style.klass, {})
        self._made.append(widget := kind(**traits))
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

    def text(self, label: str, hint: str, on_enter: Callable[[], object]) -> Any:
        layout = {"flex": "1 1 240px", "width": "auto", "max_width": "560px"}
        box = self.make(
            ipywidgets.Text, layout, description=label, placeholder=hint, continuous_update=False
        )

        def hear(_box: object, content: dict[str, Any], _buffers: object) -> None:
            if content.get("event") == "submit":  # The browser sends this just before the text.
                threading.Timer(_VALUE_FOLLOWS_ENTER, on_enter).start()

        box.on_msg(hear)
        return box

    def close(self) -> None:
        for widget in [*reversed(self._made), *self._shared.values()]:
            widget.close()
        self._made, self._shared = [], {}

    def _share(self, kind: Any, traits: dict[str, str]) -> Any:
        key = (kind, *traits.items())
        if key not in self._shared:
            self._shared[key] = kind(**traits)
        return self._shared[key]
