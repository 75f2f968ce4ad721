"""Interactive charts in a line or two. Their own text forms hold all their data."""

import sys
from typing import Any

from ..text import one_line

_MAX_WORDS = 600


def describe_chart(value: Any) -> str | None:
    """Describe a plotly, altair, bokeh or holoviews chart. Returns None for any other value."""

    def is_a(module: str, name: str) -> bool:
        return issubclass(type(value), getattr(sys.modules.get(module), name, ()))

    if is_a("plotly.basedatatypes", "BaseFigure"):
        traces = [{"type": each.type, "name": each.name} for each in value.data]
        return describe_plotly({"data": traces, "layout": value.layout.to_plotly_json()})
    if is_a("altair", "TopLevelMixin"):
        options = {"validate": False, "ignore": ["data"], "context": {"top_level": False}}
        return describe_vega(value.to_dict(**options))
    if is_a("bokeh.models", "LayoutDOM") or is_a("holoviews", "Dimensioned"):
        return f"A {type(value).__module__.partition('.')[0]} chart"
    return None


def describe_plotly(figure: dict[str, Any]) -> str:
    """Describe a plotly figure, given as JSON, by its titles and its traces."""
    layout = figure.get("layout", {})
    holders = {"title": layout, "x": layout.get("xaxis", {}), "y": layout.get("yaxis", {})}
    titles = {label: _title_of(holder) for label, holder in holders.items()}
    traces = (f"{t.get('type', 'scatter')} {t.get('name') or ''}" for t in figure.get("data", ()))
    return _sentence("A plotly chart", titles | {"traces": ", ".join(map(str.strip, traces))})


def describe_vega(spec: dict[str, Any]) -> str:
    """Describe a Vega specification by its title, its mark and the field of each channel."""
    facts = {"title": _title_of(spec)}
    for layer in [spec, *spec.get("layer", ()), *spec.get("hconcat", ()), *spec.get("vconcat", ())]:
        if mark := layer.get("mark"):
            facts["mark"] = mark.get("type") if isinstance(mark, dict) else mark
        for channel, encoding in layer.get("encoding", {}).items():
            if isinstance(encoding, dict):
                facts[channel] = " of ".join(
                    str(encoding[key]) for key in ("aggregate", "field") if key in encoding
                )
    return _sentence("A Vega chart", facts)


def _title_of(holder: dict[str, Any]) -> Any:
    """Return the title of a chart or an axis, which may be plain text or have a `text` key."""
    title = holder.get("title")
    return title.get("text") if isinstance(title, dict) else title


def _sentence(kind: str, facts: dict[str, Any]) -> str:
    """Return one line such as "A Vega chart (mark: bar; x: year)", leaving out empty facts."""
    listed = "; ".join(f"{name}: {fact}" for name, fact in facts.items() if fact)
    return one_line(f"{kind} ({listed})" if listed else kind, _MAX_WORDS)
