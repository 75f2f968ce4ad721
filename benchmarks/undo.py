"""What it costs to notice a change to a large value, and to keep the way back."""

import datetime
import decimal
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from IPython.core.interactiveshell import InteractiveShell

from cosmos_notebook.changes.stack import MAX_MEMORY
from cosmos_notebook.kernel.tools import Kernel, KernelTools
from cosmos_notebook.tools.effects import TurnEffects
from tests.support.desk import Desk
from tests.support.world import calls

from .table import Row, medians, ms, new_world, timed

ROWS = 1_000_000
FRAME = "import numpy as np, pandas as pd\nx = pd.DataFrame(np.ones((12_500_000, 10)))"
GIGABYTES = {
    "a pandas frame": (FRAME, "x.iloc[0, 0] += 1"),
    "a frame of text": ("x = pd.Series(['a' * 92] * 10**7).to_frame('s')", "x[len(x.columns)] = 1"),
    "an array": ("x = np.ones(125_000_000)", "x[0] += 1"),
    "a polars frame": ("x = pl.DataFrame(np.ones((12_500_000, 10)))", "x[0, 0] += 1"),
    "an Arrow table": ("x = [pa.table({'a': np.ones(125_000_000)})]", "x.append(1)"),
    "a list of dicts": ("x = [{'n': n, 's': str(n)} for n in range(3_600_000)]", "x[0]['n'] += 1"),
}


def call_on(shell: InteractiveShell, frame: object) -> float:
    def call() -> None:
        outcome = KernelTools(Kernel(shell)).run("len(df)", TurnEffects(Path.cwd()), print)
        assert outcome.text == str(len(frame))

    shell.user_ns["df"] = frame
    return medians(5, call)[0]


def watching(desk: Desk, what: str, change: str) -> Row:
    """A change through a module is only watched. By name, it is also fingerprinted for replay."""
    desk.cell(f"def change(): {change}\nimport builtins\nbuiltins.unseen = change")
    bare = timed(desk.names["change"])
    named = timed(partial(desk.turn, "change()"))
    reads, writes = medians(3, partial(desk.turn, "pass"), partial(desk.turn, "unseen()"))
    moved = desk.undo()
    fate = "restored" if moved.is_exact else "; ".join(moved.lines()).lower().rstrip(".")
    added = max(reads, writes - bare)
    result = f"{ms(reads)}; {ms(writes - bare)} if it changes ({fate})"
    result += f"; {ms(named - bare)} with the fingerprint for replay"
    return Row(f"Watching a turn, with {what}", result, "at most 1 s", added <= 1)


def large_things(shell: InteractiveShell) -> Iterator[Row]:
    with TemporaryDirectory() as folder, TemporaryDirectory() as copies, chdir(folder):
        for what, (make, change) in GIGABYTES.items():
            desk = Desk(shell, Path(copies))
            desk.cell(f"import numpy as np, pandas as pd, polars as pl, pyarrow as pa\n{make}")
            yield watching(desk, f"1 GB in {what}", change)
        desk = Desk(shell, Path(copies))
        for number in range(100_000):
            Path(str(number // 1000)).mkdir(exist_ok=True)
            Path(f"{number // 1000}/{number}").touch()
        yield watching(desk, "100,000 files", "open('0/0', 'a').write('x')")


def printing() -> Row:
    code = "for number in range(100_000): print(number)"

    def as_the_agent() -> None:
        world.model.say(calls("python", code=code))
        kernel.run("%%auggie --approve auto --fresh\nPrint")

    with new_world() as world:
        kernel = world.kernel()
        ours, cell = medians(5, as_the_agent, partial(kernel.run, code))
    result = f"{ours / cell:.2f} times the {ms(cell)} of a cell"
    return Row("A whole turn that prints 100,000 lines", result, "at most 1.5", ours <= 1.5 * cell)


def columns() -> Iterator[tuple[str, object]]:
    numbers = pd.Series(np.arange(ROWS))
    times, words = pd.to_datetime(numbers, unit="s"), "w" + (numbers % 1000).astype(str)
    yield from {
        "timezone": times.dt.tz_localize("Asia/Tokyo"),
        "period": times.dt.to_period("D"),
        "timedelta": pd.to_timedelta(numbers),
        "interval": pd.arrays.IntervalArray.from_breaks(range(ROWS + 1)),
        "category": words.astype("category"),
        "nullable": numbers.astype("Int64").mask(numbers % 9 == 0),
        "boolean": (numbers > 5).astype("boolean"),
        "sparse": numbers.astype("Sparse[int]"),
        "text": words,
        "Python's text": words.astype(pd.StringDtype("python")),
    }.items()
    arrays = {
        "date": pa.array(numbers.astype("int32")).cast(pa.date32()),
        "decimal": pa.array(numbers).cast(pa.decimal128(30, 2)),
        "text": pa.array(words),
        "list": pa.ListArray.from_arrays(np.arange(ROWS + 1), np.arange(ROWS)),
        "struct": pa.StructArray.from_arrays([np.arange(ROWS)], ["n"]),
    }
    yield from ((f"Arrow {name}", pd.arrays.ArrowExtensionArray(x)) for name, x in arrays.items())


def object_columns() -> Iterator[tuple[str, pd.Series]]:
    makers = {
        "text": str,
        "date": lambda n: datetime.date.fromordinal(n % 9999 + 1),
        "Decimal": decimal.Decimal,
        "list": lambda n: [n],
    }
    for name, make in makers.items():
        yield name, pd.Series([*map(make, range(ROWS))], dtype=object)


def polars_columns() -> Iterator[tuple[str, pl.Series]]:
    numbers = pl.Series(np.arange(ROWS))
    words = (numbers % 1000).cast(pl.String)
    for kind in (pl.Datetime("us", "Asia/Tokyo"), pl.Date, pl.Duration, pl.Time, pl.Decimal(20, 2)):
        yield str(kind).partition("(")[0], numbers.cast(kind)
    for kind in (pl.String, pl.Categorical, pl.Binary, pl.Enum(words.unique())):
        yield str(kind).partition("(")[0], words.cast(kind)
    yield "Struct", numbers.to_frame("n").to_struct()
    yield "List", numbers.reshape((ROWS, 1)).arr.to_list()


def dtypes(shell: InteractiveShell) -> Iterator[Row]:
    plain = {name: np.random.default_rng(0).random(ROWS) for name in "abcd"}
    for library, kinds, name in (
        (pd, columns(), "pandas dtypes"),
        (pd, object_columns(), "columns of Python objects"),
        (pl, polars_columns(), "polars dtypes"),
    ):
        floor = call_on(shell, library.DataFrame(plain | {"x": plain["a"]}))
        ratios = {k: call_on(shell, library.DataFrame(plain | {"x": x})) / floor for k, x in kinds}
        worst = sorted(ratios, key=ratios.get, reverse=True)[:4]
        what = f"`len(df)` on a million rows: the slowest of {len(ratios)} {name}"
        result = ", ".join(f"{kind} {ratios[kind]:.1f}" for kind in worst)
        met = ratios[worst[0]] <= 3
        yield Row(what, f"{result} times a plain frame's {ms(floor)}", "within 3", met)
    words = pd.Series([f"customer {n}" for n in range(1000)]).sample(10 * ROWS, replace=True)
    seconds = call_on(shell, pd.DataFrame({"text": words.to_numpy(), "n": np.arange(10 * ROWS)}))
    yield Row("The same on ten million rows with text", ms(seconds), "under 2 s", seconds < 2)


def memory() -> Row:
    with new_world() as world:
        kernel = world.kernel()
        kernel.run(f"{FRAME}\ndef change(): x.iloc[0, 0] += 1")
        before = kernel.process.memory_info().rss
        for number in range(20):
            world.model.say(calls("python", code="globals()['cha' + 'nge']()"))
            assert "in place" in kernel.run(f"%%auggie --approve auto\n{number}", str(number)).text
        grown = kernel.process.memory_info().rss - before
        kernel.run("%auggie undo\n" * 20)
        assert kernel.value("float(x.iloc[0, 0])") == 1
    what = "20 turns that each change one value of a 1 GB frame, and are all undone"
    return Row(what, f"{grown / 2**30:.2f} GiB more", "within 2 GiB", grown <= MAX_MEMORY)


def measure() -> Iterator[Row]:
    shell = InteractiveShell()
    yield from large_things(shell)
    shell.reset()
    yield printing()
    yield memory()
    yield from dtypes(shell)
