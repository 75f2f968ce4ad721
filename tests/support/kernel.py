"""A front end for a real kernel: it runs cells, keeps their outputs and works the widgets."""

import ast
import html
import os
import queue
import re
import sys
import time
import uuid
from contextlib import suppress

import psutil
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

PATIENCE = 40
_SECOND_INTERRUPT = """
import signal
from cosmos_notebook.jobs.job import Job
def cancel_under_an_interrupt(job, cancel=Job.cancel):
    Job.cancel = cancel
    signal.raise_signal(signal.SIGINT)
    cancel(job)
Job.cancel = cancel_under_an_interrupt
"""


def visible(markup):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL))


class Cell:
    def __init__(self, kernel):
        self.kernel = kernel
        self.outputs = []
        self.printed = ""
        self.reply = None
        self.idle = False

    @property
    def done(self):
        return self.reply is not None and self.idle

    def wait(self):
        self.kernel.wait_for(lambda: self.done)
        return self

    @property
    def status(self):
        return self.reply["status"]

    @property
    def error(self):
        return "\n".join(self.reply.get("traceback", []))

    def form(self, mime):
        return "\n".join(str(output.get(mime, "")) for output in self.outputs)

    @property
    def html(self):
        return self.form("text/html")

    @property
    def text(self):
        return self.printed + self.form("text/plain")

    @property
    def next_input(self):
        return "".join(each.get("text", "") for each in self.reply.get("payload", []))


class Kernel:
    def __init__(self, folder, env, stderr=None, python=sys.executable):
        self.folder = folder
        self.manager = KernelManager(transport="ipc", ip=f"/tmp/cosmos-{uuid.uuid4().hex[:12]}")
        argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        self.manager._kernel_spec = KernelSpec(argv=argv, language="python")
        env = {**os.environ, **env}
        env.pop("PYTEST_CURRENT_TEST", None)  # With it, ipykernel drops what subprocesses print.
        self.manager.start_kernel(cwd=str(folder), env=env, stderr=stderr)
        self.on_message = lambda message: None
        self._connect()

    def _connect(self):
        self.widgets, self.prompts = {}, []
        self._cells, self._displays = {}, {}
        self.client = self.manager.client()
        self.client.start_channels(hb=False)
        self.client.wait_for_ready(PATIENCE)
        self.process = psutil.Process(self.manager.provisioner.pid)

    def close(self):
        self.client.stop_channels()
        with suppress(psutil.Error):
            for child in self.process.children():
                child.terminate()
        self.manager.shutdown_kernel(now=True)

    def restart(self, *, now=False):
        self.client.stop_channels()
        self.manager.restart_kernel(now=now)
        self._connect()

    def interrupt(self):
        self.manager.interrupt_kernel()

    def double_the_next_interrupt(self):
        """One sent from outside may come as the cell ends, where ipykernel loses its reply."""
        self.run(_SECOND_INTERRUPT)

    def start(self, code, cell=None, *, attended=True, **content):
        content |= {"code": code, "silent": False, "allow_stdin": attended, "stop_on_error": True}
        metadata = {"cellId": cell} if cell else {}
        message = self.client.session.msg("execute_request", content, metadata=metadata)
        self._cells[message["header"]["msg_id"]] = started = Cell(self)
        self.client.shell_channel.send(message)
        return started

    def attempt(self, code, cell=None, **options):
        return self.start(code, cell, **options).wait()

    def run(self, code, cell=None, **options):
        done = self.attempt(code, cell, **options)
        assert done.status == "ok", done.error
        return done

    def fail(self, code, cell=None, **options):
        done = self.attempt(code, cell, **options)
        assert done.status == "error", done.text
        return done

    def value(self, expression):
        done = self.run("", store_history=False, user_expressions={"it": f"repr({expression})"})
        result = done.reply["user_expressions"]["it"]
        assert result["status"] == "ok", result
        return ast.literal_eval(ast.literal_eval(result["data"]["text/plain"]))

    @property
    def agents(self):
        """The kernel's live child processes."""
        return [each for each in self.process.children() if is_running(each)]

    @property
    def screen(self):
        """The text in the open widgets."""
        shown = [w.get("value") for w in self.widgets.values() if "HTML" in w["_model_name"]]
        return "\n".join(visible(each) for each in shown if isinstance(each, str))

    def see(self, text):
        self.wait_for(lambda: text in self.screen and self._dialogs_are_whole())

    def _dialogs_are_whole(self):
        """A dialog's title is sent first, and the box that shows it last."""
        titles = [key for key, w in self.widgets.items() if 'role="alert"' in str(w.get("value"))]
        boxed = {child for w in self.widgets.values() for child in w.get("children", [])}
        return all(f"IPY_MODEL_{key}" in boxed for key in titles)

    def labelled(self, label):
        return [key for key, state in self.widgets.items() if state.get("description") == label]

    def find(self, label):
        return self.wait_for(lambda: self.labelled(label))[0]

    def click(self, label):
        """Press a button, and wait until its whole row has closed."""
        button = self.find(label)
        self.wait_for(lambda: f"IPY_MODEL_{button}" in str(self.widgets))
        rows = [state.get("children", []) for state in self.widgets.values()]
        row = next(each for each in rows if f"IPY_MODEL_{button}" in each)
        self.press(button)
        self.wait_for(lambda: not any(f"IPY_MODEL_{key}" in row for key in self.widgets))

    def press(self, button):
        self._tell(button, {"method": "custom", "content": {"event": "click"}})

    def set(self, label, **state):
        self._tell(self.find(label), {"method": "update", "state": state, "buffer_paths": []})

    def submit(self, label, text):
        """Enter in a text box. A browser sends the event first, and then the text."""
        self._tell(self.find(label), {"method": "custom", "content": {"event": "submit"}})
        self.set(label, value=text)

    def drop_double_click_guard(self):
        """For runs of hundreds of approvals."""
        self.run("import cosmos_notebook.display.views as _views\n_views.DOUBLE_CLICK_SECONDS = 0")

    def log_in(self, line, key):
        cell = self.start(f"%auggie {line}")
        self.type_in(key)
        assert cell.wait().status == "ok", cell.error
        return cell

    def type_in(self, text):
        """Answer `input()`, and return the request."""
        self.wait_for(lambda: self.prompts)
        self.client.input(text)
        return self.prompts.pop(0)

    def wait_for(self, condition, patience=PATIENCE):
        deadline = time.monotonic() + patience
        while not (result := condition()):
            assert time.monotonic() < deadline, f"Timed out. On screen:\n{self.screen}"
            self.listen()
        return result

    def listen(self):
        for channel in (self.client.shell_channel, self.client.stdin_channel):
            if channel.msg_ready():
                return self._take(channel.get_msg())
        with suppress(queue.Empty):
            self._take(self.client.iopub_channel.get_msg(timeout=0.002))
        return None

    def _tell(self, widget, data):
        message = self.client.session.msg("comm_msg", {"comm_id": widget, "data": data})
        self.client.shell_channel.send(message)

    def _take(self, message):
        self.on_message(message)
        kind, content = message["msg_type"], message["content"]
        cell = self._cells.get(message["parent_header"].get("msg_id")) or Cell(self)
        place = content.get("transient", {}).get("display_id")
        if kind == "execute_reply":
            cell.reply = content
        elif kind == "status":
            cell.idle = content["execution_state"] == "idle"
        elif kind == "stream":
            cell.printed += content["text"]
        elif kind in ("display_data", "execute_result"):
            cell.outputs.append(content["data"])
            self._displays[place] = content["data"]
        elif kind == "update_display_data":
            self._displays[place].clear()
            self._displays[place].update(content["data"])
        elif kind == "input_request":
            self.prompts.append(content)
        elif kind == "comm_open":
            self.widgets[content["comm_id"]] = content["data"]["state"]
        elif kind == "comm_msg" and content["comm_id"] in self.widgets:
            self.widgets[content["comm_id"]] |= content["data"].get("state", {})
        elif kind == "comm_close":
            self.widgets.pop(content["comm_id"], None)


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
