"""A check against plain nbclient, on the same notebook."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from cosmos_notebook.checking.check import check_file
from cosmos_notebook.checking.report import report_of
from cosmos_notebook.masking.known import Masker

from .table import Row, medians, ms

CELLS = 50
ROUNDS = 15  # A kernel's start varies by a fifth from one round to the next.


def measure() -> Iterator[Row]:
    cells = [nbformat.v4.new_code_cell(f"sum(range({n} * 10_000))") for n in range(CELLS)]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "sums.ipynb"
        nbformat.write(NotebookClient(nbformat.v4.new_notebook(cells=cells)).execute(), file)

        def plain() -> None:
            NotebookClient(nbformat.read(file, 4)).execute()

        def check() -> None:
            done = check_file(file, 60, lambda _: None)
            assert len(done.run.outputs) == CELLS
            report_of(done, Masker())

        theirs, ours = medians(ROUNDS, plain, check)
    result = f"{ours / theirs:.2f} times ({ms(ours)} against {ms(theirs)})"
    measure = f"A check of {CELLS} cells, against nbclient"
    yield Row(measure, result, "at most 1.1 times", ours <= 1.1 * theirs)
