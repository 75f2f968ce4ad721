"""A real Jupyter server on loopback, and a notebook of it open in Chromium."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen

import nbformat
from playwright.sync_api import expect, sync_playwright

from .mongod import free_port
from .tools import program
from .waiting import stop, until

_QUIET = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
_QUIET += ["--disable-gpu"]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
_NOTEBOOK = "jupyterapp.shell.currentWidget.content"
_MODEL = f"{_NOTEBOOK}.model.sharedModel"
_OPEN = """async path => {
    await jupyterapp.commands.execute("docmanager:open", {path, options: {ref: "_noref"}});
    history.replaceState(null, "", location.pathname.replace(/[^/]*\\.ipynb$/, path));
}"""
_FINISH = """command => new Promise((resolve, reject) => {
    jupyterapp.commands.execute(command).then(() => resolve(), reject);
    setTimeout(reject, 90000, new Error(`Still running: ${document.body.innerText.slice(-2000)}`));
})"""
# A page that has missed a new kernel's first status learns it only from another request.
_IS_IDLE = """() => {
    const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
    if (["unknown", "starting"].includes(kernel?.status)) {
        kernel.askedAt ??= Date.now();
        if (Date.now() - kernel.askedAt > 10000) {
            kernel.askedAt = Date.now();
            kernel.requestIsComplete({code: ""}).catch(() => {});
        }
    }
    return kernel?.status === "idle";
}"""
expect.set_options(timeout=40_000)


def write_notebook(path, sources):
    """A source that starts with "# " is Markdown. The ids are id0, id1 and so on."""
    makers = [nbformat.v4.new_code_cell, nbformat.v4.new_markdown_cell]
    cells = [makers[s.startswith("# ")](s, id=f"id{at}") for at, s in enumerate(sources)]
    spec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec}), path)
    return path


class Jupyter:
    """Serves JupyterLab and Notebook 7."""

    def __init__(self, world, *, autosave=True, **env):
        chromium = program("COSMOS_TEST_CHROMIUM", "chromium", "chromium-browser", "google-chrome")
        self.world, self._token, port = world, secrets.token_hex(), free_port()
        self.origin = f"http://127.0.0.1:{port}"
        home = world.root / "jupyter"
        for name, values in (
            _SETTINGS | {"docmanager-extension/plugin": {"autosave": autosave}}
        ).items():
            path = home / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        env |= {f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA")}
        env |= {"JUPYTER_TOKEN": self._token, "PATH": f"{sys.prefix}/bin:{os.environ['PATH']}"}
        flags = ["--ip=127.0.0.1", f"--port={port}", "--no-browser", "--allow-root"]
        flags += ["--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"]
        flags += ["--JupyterNotebookApp.expose_app_in_browser=True"]
        # A kernel hangs if another test takes one of its ports before it has bound them.
        flags += ["--KernelManager.transport=ipc"]
        self.log = world.root / "jupyter.log"
        self._spare = {"lab": [], "notebook": []}
        # A Playwright that is left running keeps this thread's event loop, and fails later tests.
        with ExitStack() as started:
            # The path of a Unix socket must be short.
            env["JUPYTER_RUNTIME_DIR"] = started.enter_context(TemporaryDirectory(dir="/tmp"))
            with self.log.open("w") as log:
                server = subprocess.Popen(
                    [sys.executable, "-m", "jupyterlab", *flags],
                    cwd=world.folder,
                    env=os.environ | world.env | env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            started.callback(stop, server)
            until(self._answers, 120)
            playwright = sync_playwright().start()
            # Stopping it also closes the browser.
            started.callback(playwright.stop)
            self._browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
            self._started = started.pop_all()

    def close(self):
        self._started.close()

    def open(self, name, sources=None, *, app="lab", idle=True, new_page=False):
        """In the page of a notebook that was closed, if there is one: a new page takes seconds."""
        path, spare = self.world.folder / name, self._spare[app]
        if sources:
            write_notebook(path, sources)
        route = "lab/workspaces/" + secrets.token_hex(4) + "/tree" if app == "lab" else "notebooks"
        if spare and not new_page:
            page = spare.pop()
            page.evaluate(_OPEN, name)
        else:
            page = self._browser.new_page(viewport={"width": 1100, "height": 900})
            page.set_default_timeout(40_000)
            page.on("dialog", lambda dialog: dialog.accept())  # Leaving with unsaved changes.
            page.goto(f"{self.origin}/{route}/{name}?token={self._token}")
        return Page(page, path, spare, idle=idle)

    def restart_kernel(self, kernel_id):
        """As another tab does it, which no other page is told of."""
        self._call("POST", f"kernels/{kernel_id}/restart")

    def _call(self, method, route):
        headers = {"Authorization": f"token {self._token}"}
        request = Request(f"{self.origin}/api/{route}", headers=headers, method=method)
        urlopen(request, timeout=40).close()

    def _answers(self):
        with suppress(OSError):
            self._call("GET", "status")
            return True
        return False


class Page:
    def __init__(self, page, path, spare, *, idle=True):
        self.page, self.path, self._spare = page, path, spare
        if idle:
            self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function(_IS_IDLE)

    def command(self, name, **arguments):
        self.page.evaluate("([n, a]) => void jupyterapp.commands.execute(n, a)", [name, arguments])

    def run_all(self):
        self.command("notebook:run-all-cells")

    def select(self, index):
        self.page.evaluate(
            f"i => {{ {_NOTEBOOK}.deselectAll(); {_NOTEBOOK}.activeCellIndex = i }}", index
        )

    def run(self, index):
        self.select(index)
        self.command("notebook:run-cell")

    def restart(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_until_idle()

    @property
    def kernel_id(self):
        return self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.id")

    def output(self, index):
        return self.cell(index).locator(".jp-OutputArea")

    def see(self, index, text):
        expect(self.output(index)).to_contain_text(text, use_inner_text=True)

    def click(self, index, label):
        self.output(index).get_by_role("button", name=label, exact=True).click()

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def press(self, index, label):
        """A button that our extension has put under a cell."""
        self.cell(index).locator(".auggie-offers").get_by_role("button", name=label).click()

    @property
    def panel(self):
        return self.page.locator("#auggie-panel .auggie-talk:not(.lm-mod-hidden)")

    @property
    def latest(self):
        """The panel's last entry."""
        return self.panel.locator(".auggie-entry").last

    def say(self, text):
        self.command("auggie:open")
        box = self.panel.get_by_placeholder("Ask Auggie")
        box.fill(text)
        box.press("Enter")

    def hear(self, text):
        expect(self.latest).to_contain_text(text, use_inner_text=True)

    def choose(self, label):
        self.latest.get_by_role("button", name=label, exact=True).click()

    def stall(self, seconds):
        self.page.evaluate(
            "s => { const end = Date.now() + s * 1000; while (Date.now() < end); }", seconds
        )

    def sources(self):
        return self.page.evaluate(f"{_MODEL}.cells.map(cell => cell.getSource())")

    def write(self, index, source):
        self.page.evaluate(f"([i, text]) => {_MODEL}.cells[i].setSource(text)", [index, source])

    def insert(self, index, source):
        cell = {"cell_type": "markdown" if source.startswith("# ") else "code", "source": source}
        self.page.evaluate(f"([i, cell]) => void {_MODEL}.insertCell(i, cell)", [index, cell])

    def delete(self, index):
        self.select(index)
        self.command("notebook:delete-cell")

    def finish(self, index):
        """Run a cell to its end."""
        self.select(index)
        self.page.evaluate(_FINISH, "notebook:run-cell")

    def finish_all(self):
        self.page.evaluate(_FINISH, "notebook:run-all-cells")

    def reload(self):
        self.page.reload()

    def close(self):
        """With its kernel."""
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
        self._spare.append(self.page)

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        return nbformat.read(self.path, 4)
