"""Collects what the agent's code prints, displays, draws and raises."""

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
from ..outputs.redrawing import Screen
from ..outputs.taps import display_taps, stream_taps, tapping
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
_MAX_SHOWN = 2000
_PROGRESS_SECONDS = 0.2


class Capture:
    """One run. It listens to the streams and never replaces them, so a logging handler that is made
    meanwhile goes on printing. Off the main thread it keeps to its own thread's output.
    """

    def __init__(self, shell: Any, progress: OnProgress) -> None:
        self._shell = shell
        self._progress = progress
        self._thread = threading.current_thread()
        self._on_main = self._thread is threading.main_thread()
        self._process = os.getpid()
        self._due: threading.Timer | None = None
        self._stdout = Screen(MAX_OUTPUT)
        self._stderr = Screen(MAX_OUTPUT // 4)
        self._from_programs = Screen(MAX_OUTPUT)
        self._stretch = Printed(MAX_OUTPUT)  # Of stdout, since the last display.
        self._shown: list[Printed | Output] = [self._stretch]
        self._result = Outcome("", outputs=(outputs := Outputs(_MAX_CELL_TEXT)))
        self._outputs = outputs
        self._failures: list[str] = []

    def run_agent_code(self, work: Callable[[], Any], effects: TurnEffects) -> Outcome:
        with self._listening():
            figures_before = _open_figures()
            try:
                self._show_result(run_watched(work, effects))
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                self.hear_error(None, error)
            finally:
                if due := self._due:
                    due.cancel()
                self._collect_figures(figures_before)
        result = self._result
        failure = "\n".join(self._failures)
        last_line = failure.strip().rpartition("\n")[2]
        streams = [self._stdout, self._from_programs, self._stderr]
        stdout, programs, stderr = _sharing(
            MAX_OUTPUT - min(len(failure), MAX_OUTPUT // 2), streams
        )
        parts = [stdout, programs, cut_middle(failure, MAX_OUTPUT // 2), stderr]
        if len(result.images) > MAX_DISPLAYS:
            parts.append(f"Only the first {MAX_DISPLAYS} of {len(result.images)} images are shown.")
        text = without_controls("\n".join(filter(None, map(str.rstrip, parts))))
        text = text or ("See the image." if result.images else "Done, with no output.")
        result.text = text
        result.failed = bool(failure)
        result.steady = mask_secrets(last_line + self._stdout.ended())
        result.reworded = partial(_reworded, last_line, self._shown)
        del result.images[MAX_DISPLAYS:], result.html[MAX_DISPLAYS:], result.displays[MAX_DISPLAYS:]
        return result

    def _report_soon(self) -> None:
        if self._due is None:
            self._due = threading.Timer(_PROGRESS_SECONDS, self._report)
            self._due.start()

    def _report(self) -> None:
        self._due = None
        self._progress(self._stdout.ended())

    def _hear_program(self, name: str, text: str) -> None:
        self._from_programs.write(text)
        self._outputs.write(name, text)

    def _hear_page(self, data: Any, *_: Any, **__: Any) -> bool:
        """For `name?`, which a cell shows in the pager."""
        self.hear_text("stdout", f"{data.get('text/plain') if isinstance(data, dict) else data}\n")
        return True

    def hear_text(self, name: str, text: str) -> int | None:
        if not isinstance(text, str):
            return None
        if os.getpid() != self._process:
            return overheard(name).write_from_a_worker(text)
        self._report_soon()
        self._outputs.write(name, text)
        return self._print(text) if name == "stdout" else self._stderr.write(text)

    def _print(self, text: str) -> int:
        self._stretch.write(text)
        return self._stdout.write(text)

    def hear_clear(self, *_: Any, **__: Any) -> bool:
        self._outputs.clear()
        return True

    def hear_error(self, _kind: object, error: BaseException, *_: object) -> bool:
        self._failures.append(format_error(error))
        self._outputs.error(error)
        return True

    def _show_result(self, value: Any) -> None:
        if value is None or _is_open_figure(value):
            return
        if self._shell is None or type(value) is str:
            self._print(value if type(value) is str else repr(value))
            self._outputs.display({"text/plain": repr(value)})
        elif (formatted := self._shell.display_formatter.format(value))[0]:
            self.hear_display(*formatted, folded=True)

    def hear_display(self, data: Any, *args: Any, folded: bool = False, **options: Any) -> bool:
        """The value of the last expression is `folded` away with the call."""
        self._outputs.display(data, *args, **options)
        result = self._result
        if image := data.get("image/png") or data.get("image/jpeg"):
            try:
                result.images.append(picture(image))
            except ValueError as error:
                self._stderr.write(f"An image was left out: {error}.\n")
            return True
        words = text_of({"data": data})
        self._stdout.write(f"{words}\n" if words else "")
        if len(self._shown) < _MAX_SHOWN:
            self._stretch = Printed(MAX_OUTPUT)
            self._shown += [{"data": data}, self._stretch]
        if drawn := next((mime for mime in (*CHARTS, "image/svg+xml") if mime in data), None):
            if len(json.dumps(data[drawn], default=str)) <= MAX_CHART_BYTES:
                result.displays.append({drawn: data[drawn], "text/plain": words})
            else:
                self._stderr.write("The chart has too much data to be shown. Aggregate it first.\n")
        elif isinstance(page := data.get("text/html"), str) and len(page) < _MAX_HTML:
            result.html += [page] * folded
            result.displays += [{"text/html": page, "text/plain": words}] * (not folded)
        elif not folded and words and not options.get("update"):
            mime = (
                "text/markdown" if data.keys() & {"text/markdown", "text/latex"} else "text/plain"
            )
            result.displays.append({mime: cut_middle(words, MAX_OUTPUT)})
        return True

    def _collect_figures(self, before: set[int]) -> None:
        """Or the notebook would show them again at the end of the cell."""
        for number in sorted(_open_figures() - before) if self._on_main else ():
            pyplot = sys.modules["matplotlib.pyplot"]
            figure = pyplot.figure(number)
            try:
                figure.canvas.draw()
                self.hear_display(self._as_a_cell_shows(figure))
            except Exception as error:
                self.hear_error(None, error)
            pyplot.close(figure)

    def _as_a_cell_shows(self, figure: Any) -> dict[str, Any]:
        """Byte for byte, or the cell would seem to have changed when it next runs."""
        formatter = self._shell and self._shell.display_formatter.formatters["image/png"]
        drawn = formatter and formatter(figure)
        if drawn:
            return {"image/png": drawn[0] if isinstance(drawn, tuple) else drawn}
        image = safely_describe(figure)
        return {"image/png": image.data} if isinstance(image, Image) else {"text/plain": image}

    @contextmanager
    def _listening(self) -> Iterator[None]:
        def if_ours(hear: Callable[..., Any], *args: Any, **options: Any) -> Any:
            ours = self._on_main or threading.current_thread() is self._thread
            return hear(*args, **options) if ours else None

        taps = stream_taps(self)
        taps += [(builtins, "input", _refuse_input), (getpass, "getpass", _refuse_input)]
        if shell := self._shell:
            taps += display_taps(shell, self)
            taps += [(shell.display_formatter, "format", _as_data), (shell, "ask_exit", sys.exit)]
            taps += [(page, "page", self._hear_page)]
        with tapping((owner, name, partial(if_ours, hear)) for owner, name, hear in taps) as stack:
            if self._on_main and hasattr(shell, "kernel"):
                for name in DESCRIPTORS:
                    stack.enter_context(
                        overheard(name).listening(partial(self._hear_program, name))
                    )
            yield


def _reworded(start: str, shown: list[Printed | Output], words_for: Callable[[Output], str]) -> str:
    printed = Printed(MAX_OUTPUT)
    for each in shown:
        if isinstance(each, Printed):
            printed.extend(each)
        elif words := words_for(each):
            printed.write(f"{words}\n")
    return mask_secrets(start + printed.getvalue())


def _sharing(limit: int, streams: list[Screen]) -> list[str]:
    """Each with both its ends. A short one leaves its share to the others."""
    texts = {}
    by_size = sorted(streams, key=lambda each: len(each.ended()))
    for at, stream in enumerate(by_size):
        texts[stream] = stream.ended(limit // (len(streams) - at))
        limit -= len(texts[stream])
    return [texts[each] for each in streams]


def _as_data(value: Any, *_: Any, **__: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """An altair chart's own form is a script. JupyterLab draws its specification without one."""
    if is_a(value, "altair", "TopLevelMixin"):
        return {VEGA_LITE: value.to_dict(), "text/plain": describe_chart(value)}, {}
    is_bokeh_or_the_like = not is_a(value, "plotly.basedatatypes", "BaseFigure")
    return (
        ({"text/plain": words}, {})
        if is_bokeh_or_the_like and (words := describe_chart(value))
        else None
    )


def _refuse_input(*_: Any, **__: Any) -> str:
    raise RuntimeError("The agent's code cannot ask for input. Ask the user in your reply.")


def _open_figures() -> set[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return set(pyplot.get_fignums()) if pyplot else set()


def _is_open_figure(value: Any) -> bool:
    return (
        is_a(value, "matplotlib.figure", "Figure")
        and getattr(value, "number", None) in _open_figures()
    )
