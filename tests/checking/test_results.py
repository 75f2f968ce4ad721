"""Which results count as changed."""

import io
import json

import altair as alt
import pandas as pd
import plotly.express as px
import pytest
from matplotlib.figure import Figure

from cosmos_notebook.checking.results import Earlier, changes_in, compared_in_part
from cosmos_notebook.document.cells import Cell
from cosmos_notebook.outputs.collecting import PLOTLY


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ("0.95999999999999996", "np.float64(0.96)", False),
        ("array([ 1.  ,  0.5 ])", "array([1. , 0.5])", False),
        ("0.95999999999999996", "np.float64(0.9601)", True),
        ("1.10", "1.1", True),
    ],
)
def test_a_number_goes_by_its_value(old, new, is_changed):
    assert differs({"text/plain": old}, {"text/plain": new}, whole=True) == is_changed


def table(value):
    return pd.DataFrame({"x": range(3000), "y": [0, 9] + [1] * 1500 + [value] + [1] * 1497})


def as_svg(value):
    figure = Figure()
    figure.subplots().bar(["a", "b", "c"], [3, value, 5])
    drawn = io.StringIO()
    figure.savefig(drawn, format="svg")
    return {"image/svg+xml": drawn.getvalue()}


def as_plotly(value):
    figure = px.line(table(value), x="x", y="y")
    return {PLOTLY: json.loads(figure.to_json())}


def as_colours(value):
    return {PLOTLY: json.loads(px.scatter(x=[1, 2], y=[1, 2], color=[0, value]).to_json())}


def as_altair(value):
    return alt.Chart(table(value)).mark_line().encode(x="x", y="y")._repr_mimebundle_()


def as_styled_table(value):
    return {"text/html": pd.DataFrame({"y": [1.5] * 3000 + [value]}).style.to_html()}


def as_json(value):
    return {"application/json": table(value).to_dict("records")}


def as_hex(value):
    return {"text/plain": f"checksum {0x7F00AA10 + value:#x}"}


def shown(data):
    return [{"output_type": "display_data", "data": data}]


def differs(old, new, *, whole):
    earlier = Earlier("then", {"a": shown(old)}, whole)
    changes = changes_in({Cell("a", "code", "x"): shown(new)}, [earlier])
    return any(not change.only_times for change in changes)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(
    "draw", [as_svg, as_plotly, as_colours, as_altair, as_styled_table, as_hex]
)
def test_one_changed_value_is_seen_and_a_second_drawing_is_no_change(draw, whole):
    assert differs(draw(1), draw(2), whole=whole)
    assert not differs(draw(1), draw(1), whole=whole)


def test_a_saved_file_is_compared_in_full():
    assert differs(as_json(1), as_json(2), whole=True)
    old, new = ({PLOTLY: {"data": [{"y": [0] * 5000 + [last]}]}} for last in (1, 2))
    assert differs(old, new, whole=True)


@pytest.mark.parametrize(
    ("draw", "is_long"),
    [(as_json, True), (as_plotly, True), (as_altair, True), (as_colours, False), (as_svg, False)],
)
def test_a_result_that_is_compared_only_in_part_is_named(draw, is_long):
    cell = Cell("a", "code", "x")
    outputs = shown(draw(1))

    def named(earlier):
        return cell in compared_in_part({cell: outputs}, [earlier])

    assert named(Earlier("then", {"a": outputs}, whole=False)) == is_long
    assert not named(Earlier("then", {"a": outputs}, whole=True))
    assert not named(Earlier("then", {}, whole=False))


def test_the_picture_that_jupyterlab_adds_to_a_chart_is_no_change():
    assert not differs(as_plotly(1) | {"image/png": "AAAA"}, as_plotly(1), whole=True)
