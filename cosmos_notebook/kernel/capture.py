"""Collects what the agent's code prints, displays, draws and raises.

A "tap" wraps a method such as `sys.stdout.write`, so that a `hear` function gets each call first.
A stream's text is a `RedrawnText`, whose `ended()` is what a screen would show of it by now.
"""

import builtins
import getpass
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from IPython.core import page

from ..masking.patterns import mask_secrets
from ..outputs.charts import describe_chart
from ..outputs.collecting import CHARTS, VEGA_LITE, Output, Outputs, text_of
from ..outputs.printed import Printed, format_error
from ..outputs.redrawing import RedrawnText
from ..outputs.taps import Tap, display_taps, stream_taps, tapping
from ..text import cut_middle, without_controls
from ..tools.effects import TurnEffects
from ..tools.tool import OnProgress, Outcome
from ..turns.images import picture
from ..turns.turn import Image
from .audit import run_watched
from .caution import is_a
from .description import safely_describe
from .programs import DESCRIPTORS, overheard

MAX_OUTPUT = 16_000
MAX_DISPLAYS = 8
MAX_CHART_BYTES = 5_000_000
_MAX_HTML = 100_000
_MAX_CELL_TEXT = 1_000_000
_MAX_PARTS = 2000  # Of `Capture._printed_and_displayed`.
_PROGRESS_SECONDS = 0.2


class Capture:
    """Captures one run of the agent's code, as an `Outcome`.

    It taps the streams and never replaces them, so a logging handler that is made meanwhile goes on
    printing. Off the main thread it keeps to its own thread's output. The `hear` methods are those
    taps: one that returns anything but None keeps what it heard from reaching the notebook.
    """

    def __init__(self, shell: Any, progress: OnProgress) -> None:
        self._shell = shell
        self._progress = progress
        self._thread = threading.current_thread()
        self._on_main = self._thread is threading.main_thread()
        self._pid = os.getpid()
        self._progress_timer: threading.Timer | None = None
        self._stdout = RedrawnText(MAX_OUTPUT)
        self._stderr = RedrawnText(MAX_OUTPUT // 4)
        self._from_programs = RedrawnText(MAX_OUTPUT)  # Written past Python's own streams.
        self._since_last_display = Printed(MAX_OUTPUT)  # What stdout has had since then.
        # Stdout and the displays in order, from which `_reworded` can build the text again.
        self._printed_and_displayed: list[Printed | Output] = [self._since_last_display]
        self._outputs = Outputs(_MAX_CELL_TEXT)  # As a cell would store them.
        self._result = Outcome("", outputs=self._outputs)
        self._failures: list[str] = []  # Tracebacks, as text.

    def run_agent_code(self, work: Callable[[], Any], effects: TurnEffects) -> Outcome:
        """Run `work`, and return all that it showed. An error becomes part of the outcome.

        The files and programs that it touches are recorded in `effects`.
        """
        with self._listening():
            figures_before = _open_figures()
            try:
                self._show_result(run_watched(work, effects))
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                self.hear_error(None, error)
            finally:
                if timer := self._progress_timer:
                    timer.cancel()
                self._collect_figures(figures_before)
        return self._finished_outcome()

    def _finished_outcome(self) -> Outcome:
        """Fill in the outcome's text and what a replay compares, and drop surplus displays."""
        result = self._result
        failure = "\n".join(self._failures)
        error_line = failure.strip().rpartition("\n")[2]
        result.text = self._text_for_the_model(failure)
        result.failed = bool(failure)
        # A replay compares only the error's last line and stdout.
        result.steady = mask_secrets(error_line + self._stdout.ended())
        # For recordings of earlier formats, which worded displays in other ways.
        result.reworded = partial(_reworded, error_line, self._printed_and_displayed)
        del result.images[MAX_DISPLAYS:], result.html[MAX_DISPLAYS:], result.displays[MAX_DISPLAYS:]
        return result

    def _text_for_the_model(self, failure: str) -> str:
        """Join the streams and the traceback, `failure`, which may take up to half of the room."""
        images = self._result.images
        room_for_streams = MAX_OUTPUT - min(len(failure), MAX_OUTPUT // 2)
        streams = [self._stdout, self._from_programs, self._stderr]
        stdout, programs, stderr = _within_shared_limit(room_for_streams, streams)
        parts = [stdout, programs, cut_middle(failure, MAX_OUTPUT // 2), stderr]
        if len(images) > MAX_DISPLAYS:
            parts.append(f"Only the first {MAX_DISPLAYS} of {len(images)} images are shown.")
        text = without_controls("\n".join(filter(None, map(str.rstrip, parts))))
        if text:
            return text
        return "See the image." if images else "Done, with no output."

    def _report_soon(self) -> None:
        """Schedule a report of progress unless one is due, so that many writes make one report."""
        if self._progress_timer is None:
            self._progress_timer = threading.Timer(_PROGRESS_SECONDS, self._report)
            self._progress_timer.start()

    def _report(self) -> None:
        self._progress_timer = None
        self._progress(self._stdout.ended())

    def _hear_program(self, name: str, text: str) -> None:
        """Take text that a program or compiled code wrote to the stream `name`."""
        self._from_programs.write(text)
        self._outputs.write(name, text)

    def _hear_page(self, data: Any, *_: Any, **__: Any) -> bool:
        """Treat as printed the help that `name?` would show in the pager."""
        self.hear_text("stdout", f"{data.get('text/plain') if isinstance(data, dict) else data}\n")
        return True

    def hear_text(self, name: str, text: str) -> int | None:
        """Take text written to the stream `name`. Returns its length, or None to pass it on."""
        if not isinstance(text, str):
            return None
        if os.getpid() != self._pid:  # This is a worker that the code has forked.
            return overheard(name).write_from_a_worker(text)
        self._report_soon()
        self._outputs.write(name, text)
        return self._print(text) if name == "stdout" else self._stderr.write(text)

    def _print(self, text: str) -> int:
        self._since_last_display.write(text)
        return self._stdout.write(text)

    def hear_clear(self, *_: Any, **__: Any) -> bool:
        self._outputs.clear()
        return True

    def hear_error(self, _kind: object, error: BaseException, *_: object) -> bool:
        self._failures.append(format_error(error))
        self._outputs.error(error)
        return True

    def _show_result(self, value: Any) -> None:
        """Show the value of the last expression. An open figure is left to `_collect_figures`."""
        if value is None or _is_open_figure(value):
            return
        if self._shell is None or type(value) is str:
            self._print(value if type(value) is str else repr(value))
            self._outputs.display({"text/plain": repr(value)})
            return
        data, metadata = self._shell.display_formatter.format(value)
        if data:
            self.hear_display(data, metadata, folded=True)

    def hear_display(self, data: Any, *args: Any, folded: bool = False, **options: Any) -> bool:
        """Take a display's MIME bundle. The model gets a picture or words. The user sees it too.

        `folded` is true for the value of the last expression. Unless that value is a picture or a
        chart, the user sees it only on expanding the tool call.
        """
        self._outputs.display(data, *args, **options)
        if image := data.get("image/png") or data.get("image/jpeg"):
            try:
                self._result.images.append(picture(image))
            except ValueError as error:
                self._stderr.write(f"An image was left out: {error}.\n")
            return True
        words = text_of({"data": data})
        self._stdout.write(f"{words}\n" if words else "")
        self._keep_for_rewording(data)
        self._keep_for_the_user(data, words, folded=folded, is_update=bool(options.get("update")))
        return True

    def _keep_for_rewording(self, data: Any) -> None:
        """Add a display to `_printed_and_displayed`, and start a new stretch of stdout after it."""
        if len(self._printed_and_displayed) < _MAX_PARTS:
            self._since_last_display = Printed(MAX_OUTPUT)
            self._printed_and_displayed += [{"data": data}, self._since_last_display]

    def _keep_for_the_user(self, data: Any, words: str, *, folded: bool, is_update: bool) -> None:
        """Add a display to the outcome in its richest form: a chart, HTML, or else its `words`.

        `folded` HTML shows only when the user expands the call. Mere words are left out if they are
        `folded`, or only update an earlier display.
        """
        result = self._result
        chart_mime = next((mime for mime in (*CHARTS, "image/svg+xml") if mime in data), None)
        html = data.get("text/html")
        if chart_mime:
            if len(json.dumps(data[chart_mime], default=str)) <= MAX_CHART_BYTES:
                result.displays.append({chart_mime: data[chart_mime], "text/plain": words})
            else:
                self._stderr.write("The chart has too much data to be shown. Aggregate it first.\n")
        elif isinstance(html, str) and len(html) < _MAX_HTML:
            if folded:
                result.html.append(html)
            else:
                result.displays.append({"text/html": html, "text/plain": words})
        elif words and not folded and not is_update:
            is_markdown = data.keys() & {"text/markdown", "text/latex"}
            mime = "text/markdown" if is_markdown else "text/plain"
            result.displays.append({mime: cut_middle(words, MAX_OUTPUT)})

    def _collect_figures(self, before: set[int]) -> None:
        """Display and close each pyplot figure whose number is not in `before`.

        Left open, the notebook would show it again at the end of the cell. Off the main thread this
        does nothing, since all threads share pyplot's figures and a new one may be another's.
        """
        if not self._on_main:
            return
        for number in sorted(_open_figures() - before):
            pyplot = sys.modules["matplotlib.pyplot"]
            figure = pyplot.figure(number)
            try:
                figure.canvas.draw()
                self.hear_display(self._as_a_cell_shows(figure))
            except Exception as error:
                self.hear_error(None, error)
            pyplot.close(figure)

    def _as_a_cell_shows(self, figure: Any) -> dict[str, Any]:
        """Return a figure's MIME bundle, drawn by the shell's own formatter if there is one.

        It must match byte for byte, or a cell that is given this output would seem to have changed
        when it next runs.
        """
        formatter = self._shell.display_formatter.formatters["image/png"] if self._shell else None
        drawn = formatter(figure) if formatter else None
        if drawn:
            return {"image/png": drawn[0] if isinstance(drawn, tuple) else drawn}
        image = safely_describe(figure)
        return {"image/png": image.data} if isinstance(image, Image) else {"text/plain": image}

    @contextmanager
    def _listening(self) -> Iterator[None]:
        """Tap the streams, displays and descriptors, and keep the code from asking for input."""

        def if_ours(hear: Callable[..., Any], *args: Any, **options: Any) -> Any:
            # A capture on the main thread hears every thread, and any other hears only its own.
            ours = self._on_main or threading.current_thread() is self._thread
            return hear(*args, **options) if ours else None

        taps = [(owner, name, partial(if_ours, hear)) for owner, name, hear in self._taps()]
        with tapping(taps) as stack:
            # Descriptors are the whole process's, so a capture of one thread must leave them alone.
            if self._on_main and hasattr(self._shell, "kernel"):
                for stream in DESCRIPTORS:
                    hear_program = partial(self._hear_program, stream)
                    stack.enter_context(overheard(stream).listening(hear_program))
            yield

    def _taps(self) -> list[Tap]:
        """Return what to tap, each as an object, its method's name, and what hears the calls."""
        taps = stream_taps(self)
        taps += [(builtins, "input", _refuse_input), (getpass, "getpass", _refuse_input)]
        if shell := self._shell:
            taps += display_taps(shell, self)
            taps += [
                (shell.display_formatter, "format", _format_chart),
                (shell, "ask_exit", sys.exit),  # So `exit()` ends the code, and not the kernel.
                (page, "page", self._hear_page),
            ]
        return taps


def _reworded(start: str, shown: list[Printed | Output], words_for: Callable[[Output], str]) -> str:
    """Return `start` and then the run's stdout, with each display put into words by `words_for`.

    A replay uses this to compare with a recording whose format worded displays in another way.
    """
    printed = Printed(MAX_OUTPUT)
    for part in shown:
        if isinstance(part, Printed):
            printed.extend(part)
        elif words := words_for(part):
            printed.write(f"{words}\n")
    return mask_secrets(start + printed.getvalue())


def _within_shared_limit(limit: int, streams: list[RedrawnText]) -> list[str]:
    """Return each stream's text, cut in the middle so that together they fit in `limit`.

    They get equal shares, and a short one leaves the rest of its share to the others.
    """
    texts = {}
    shortest_first = sorted(streams, key=lambda stream: len(stream.ended()))
    for done, stream in enumerate(shortest_first):
        share = limit // (len(streams) - done)
        texts[stream] = stream.ended(share)
        limit -= len(texts[stream])
    return [texts[stream] for stream in streams]


def _format_chart(value: Any, *_: Any, **__: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """Return the MIME bundle and metadata for a chart whose own form is a script.

    An altair chart becomes its specification, which JupyterLab can draw, and one such as bokeh's
    becomes words. None leaves the value to IPython's formatter.
    """
    if is_a(value, "altair", "TopLevelMixin"):
        return {VEGA_LITE: value.to_dict(), "text/plain": describe_chart(value)}, {}
    if is_a(value, "plotly.basedatatypes", "BaseFigure"):  # Its own form is already data.
        return None
    words = describe_chart(value)
    return ({"text/plain": words}, {}) if words else None


def _refuse_input(*_: Any, **__: Any) -> str:
    raise RuntimeError("The agent's code cannot ask for input. Ask the user in your reply.")


def _open_figures() -> set[int]:
    """Return the numbers of pyplot's open figures, without importing it."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    return set(pyplot.get_fignums()) if pyplot else set()


def _is_open_figure(value: Any) -> bool:
    return (
        is_a(value, "matplotlib.figure", "Figure")
        and getattr(value, "number", None) in _open_figures()
    )
