"""A notebook that is only a list of cells, with no page and no running kernel."""

from types import SimpleNamespace

from cosmos_notebook.app.workspaces.notebook import NotebookWorkspace
from cosmos_notebook.document.cell_log import CellRun, Runs
from cosmos_notebook.document.cells import Cell, Snapshot
from cosmos_notebook.kernel.tools import Kernel
from cosmos_notebook.masking.known import Masker

HERE = Cell("here", "code", "%%auggie\nWhy?")


def code(id_, source, *outputs, execution=1):
    return Cell(id_, "code", source, outputs=list(outputs), execution=execution)


def markdown(id_, source):
    return Cell(id_, "markdown", source)


def printed(text, stream="stdout"):
    return {"output_type": "stream", "name": stream, "text": text}


def workspace(cells, *, variables=None, budget=8000, source="page", secrets=()):
    """That of the turn in the cell `HERE`."""
    document = SimpleNamespace(
        run=CellRun(HERE.id, HERE.source, execution=100),
        selection=None,
        runs=Runs(),
        look=lambda: Snapshot(source, "sales.ipynb", cells, HERE),
        fetch_outputs=lambda *_, **__: None,
        file_named=lambda _: None,
    )
    kernel = Kernel(SimpleNamespace(user_ns=variables or {}, user_ns_hidden={}))
    made = NotebookWorkspace(kernel, document, "Why?", budget, Masker(secrets))
    made.locate([])
    return made
