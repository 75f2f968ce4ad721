"""What it costs to notice a change to a large value, and to keep the way back."""

import datetime
import decimal
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from IPython.core.interactiveshell import InteractiveShell

from cosmos_notebook.changes.undo import TurnChanges
from cosmos_notebook.kernel.changes import VariableChanges
from cosmos_notebook.kernel.tools import Kernel, KernelTools
from cosmos_notebook.kernel.variables import Variables
from cosmos_notebook.tools.effects import TurnEffects
from tests.support.world import calls

from .table import Row, medians, ms, new_world

ROWS = 1_000_000
FRAME = "import numpy as np, pandas as pd\ndf = pd.DataFrame(np.ones((1_250_000, 10)))"


def call_on(shell: InteractiveShell, frame: object) -> float:
    def call() -> None:
        outcome = KernelTools(Kernel(shell)).run("len(df)", TurnEffects(Path.cwd()), print)
        assert outcome.text == str(len(frame))

    shell.user_ns["df"] = frame
    return medians(5, call)[0]


def keeping_ready(shell: InteractiveShell) -> Row:
    def watch(source: str) -> None:
        with VariableChanges(Variables(shell)).watching({"df"}, set(), TurnChanges(Path.cwd())):
            exec(source, shell.user_ns)

    exec(FRAME, shell.user_ns)
    write = "df.iloc[-1, -1] += 1"
    looks, writes = medians(9, partial(watch, "len(df)"), partial(watch, write))
    result = f"{ms(looks)}; {ms(writes)} if the call changes it"
    what = "Keeping undo ready for a call on a 100 MB frame"
    return Row(what, result, "under 100 ms", max(looks, writes) < 0.1)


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
        kernel, sizes = world.kernel(), []
        kernel.run(FRAME)
        for number in range(30):
            world.model.say(calls("python", code="df += 1"))
            assert "in place" in kernel.run(f"%%auggie --approve auto\n{number}", str(number)).text
            sizes.append(kernel.process.memory_info().rss / 1e6)
    early, late = max(sizes[:5]), max(sizes[5:])
    result = f"at most {early:.0f} MB in the first 5, and {late:.0f} MB after"
    return Row("30 turns that each change that frame", result, "no growth", late < early + 50)


def measure() -> Iterator[Row]:
    shell = InteractiveShell()
    yield from (keeping_ready(shell), memory())
    yield from dtypes(shell)
