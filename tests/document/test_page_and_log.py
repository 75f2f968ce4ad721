"""An output reads the same from the page and from the kernel's log."""

import json
import shutil
import subprocess
from pathlib import Path

import altair
import numpy
import pandas
import plotly.express
import pytest
from IPython.core.formatters import DisplayFormatter
from IPython.display import JSON

from cosmos_notebook import document
from cosmos_notebook.outputs.collecting import PLOTLY, text_of

READING = Path(document.__file__).parent / "frontend/modules/reading.js"
FETCH = """
const sent = JSON.parse((await import("node:fs")).readFileSync(0, "utf8"));
const cells = { model: () => ({ outputs: { toJSON: () => sent } }) };
console.log(JSON.stringify(outputsOf(cells, ["a"], 0)[0]));
"""


@pytest.mark.skipif(not shutil.which("node"), reason="It runs the page's code.")
@pytest.mark.parametrize("rows", [3, 500, 4000])
def test_the_page_gives_the_same_words(rows):
    table = pandas.DataFrame({"a": numpy.arange(rows) / 2, "b": [f"n{n}" for n in range(rows)]})
    values = [altair.Chart(table).mark_bar().encode(x="a", y="b"), table.style, JSON({"a": 1.0})]
    logged = [{"data": DisplayFormatter().format(each)[0]} for each in values]
    figure = json.loads(plotly.express.line(table, x="a", y="b").to_json())
    logged.append({"data": {PLOTLY: figure}})
    command = ["node", "--input-type=module", "-e", READING.read_text() + FETCH]
    page = subprocess.run(
        command, input=json.dumps(logged), capture_output=True, text=True, check=True
    )
    words = [text_of(each) for each in logged]
    assert [text_of(each) for each in json.loads(page.stdout)] == words
    assert "0, 0.5, 1" in words[0]
    assert "0, 0.5, 1" in words[-1]
