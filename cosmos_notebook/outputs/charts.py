"""Interactive charts in a line or two. Their own text forms hold all their data."""

import sys
from typing import Any

from ..text import one_line

_MAX_WORDS = 600


def describe_chart(value: Any) -> str | None:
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
    layout = figure.get("layout", {})
    holders = {"title": layout, "x": layout.get("xaxis", {}), "y": layout.get("yaxis", {})}
    titles = {label: _title_of(holder) for label, holder in holders.items()}
    traces = (f"{t.get('type', 'scatter')} {t.get('name') or ''}" for t in figure.get("data", ()))
    return _sentence("A plotly chart", titles | {"traces": ", ".join(map(str.strip, traces))})


def describe_vega(spec: dict[str, Any]) -> str:
    facts = {"title": _title_of(spec)}
    for layer in [spec, *spec.get("layer", ()), *spec.get("hconcat", ()), *spec.get("vconcat", ())]:
        if mark := layer.get("mark"):
            facts["mark"] = mark.get("type") if isinstance(mark, dict) else mark
        for channel, use in layer.get("encoding", {}).items():
            if isinstance(use, dict):
                facts[channel] = " of ".join(
                    str(use[k]) for k in ("aggregate", "field") if k in use
                )
    return _sentence("A Vega chart", facts)


def _title_of(holder: dict[str, Any]) -> Any:
    title = holder.get("title")
    return title.get("text") if isinstance(title, dict) else title


def _sentence(kind: str, facts: dict[str, Any]) -> str:
    listed = "; ".join(f"{name}: {fact}" for name, fact in facts.items() if fact)
    return one_line(f"{kind} ({listed})" if listed else kind, _MAX_WORDS)
