"""What a row's values become in a prompt."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cosmos_notebook.errors import UsageError
from cosmos_notebook.mapping.items import Table
from cosmos_notebook.mapping.progress import Progress

KEY = "sk-" + "a1B2c3D4" * 4


def table_of(template, rows, **options):
    return Table.of(template, rows, None, unique=True, **options)


def prompts_of(template, rows):
    return [row and row.prompt for row in table_of(template, rows).rows]


def key_of(prompt):
    return table_of([prompt], None).items[0].key


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.arange(2000), str(list(range(2000)))),
        ({"a": [np.arange(2000)]}, str({"a": [list(range(2000))]})),
        (np.array([[0.1, 2]], "float32"), "[[0.1, 2]]"),
        ([np.int64(1), np.str_("a"), np.True_, np.nan], "[1, 'a', True, None]"),
        (np.array(["2024-01-02"], "datetime64[ns]"), "[2024-01-02]"),
        (pd.Series(range(99)), str(list(range(99)))),
        (pd.Series([1, 2], ["a", "a"]), "{'a': 1, 'a': 2}"),
        (pd.DataFrame({"a": [1], "b": [0.5]}), "[{'a': 1, 'b': 0.5}]"),
        (pl.DataFrame({"a": range(99)}), str([{"a": n} for n in range(99)])),
        (pd.Timestamp("2024-01-02"), "2024-01-02"),
        (pd.Timestamp("2024-01-02 10:00"), "2024-01-02 10:00:00"),
        (1e300, "1e+300"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_value_is_written_whole(value, text):
    assert prompts_of("{x}", [{"x": value}]) == [text]


def test_a_columns_storage_does_not_show():
    gaps = pd.DataFrame({"x": [2134, None]})
    assert prompts_of("{x} {x:,} {x:d} {x:.2f} {x!r}", gaps) == [
        "2134 2,134 2134 2134.00 2134",
        None,
    ]
    for dtype in ("float32", "Float32", "float32[pyarrow]"):
        assert prompts_of("{x}", pd.DataFrame({"x": [0.1, None]}, dtype=dtype)) == ["0.1", None]
    nested = pl.Struct({"a": pl.List(pl.Float32), "b": pl.Array(pl.Float32, 1)})
    frame = pl.DataFrame({"x": [{"a": [0.1], "b": [0.3]}]}, {"x": nested})
    assert prompts_of("{x}", frame) == ["{'a': [0.1], 'b': [0.3]}"]


def test_an_answer_under_pythons_spelling_holds_unless_that_left_something_out():
    close = [np.array([0.1234567891]), np.array([0.1234567892])]
    rows = [{"x": each} for each in (2134.0, np.arange(3), np.arange(2000), *close)]
    former = [item.former_key for item in table_of("{x}", rows).items]
    assert former == [key_of("2134.0"), key_of("[0 1 2]"), None, None, None]


@pytest.mark.parametrize(
    ("prompts", "name"), [({"a": "b"}, "a dict"), ({"a"}, "a set"), (b"ab", "bytes")]
)
def test_prompts_with_no_order_or_text_are_refused(prompts, name):
    with pytest.raises(UsageError, match=f"prompts are {name}.*Give"):
        table_of(prompts, None)


def test_rows_are_masked_and_what_was_typed_is_not():
    rows = [{"text": f"Use {KEY}", "password": "hunter"}, {"text": "fine", "password": ""}]
    assert prompts_of(KEY + " {text} {password}", rows) == [f"{KEY} Use *** ***", f"{KEY} fine "]
    assert prompts_of("{text:.15}", rows) == ["Use ***", "fine"]
    assert prompts_of([KEY], None) == [KEY]
    table = table_of("{text}", rows)
    assert table.items[0].key == key_of(f"Use {KEY}")
    assert Progress(table, None, "", shown=False).masked_note() == "1 row had a secret masked."


def test_rows_that_share_a_label_each_keep_their_failure():
    table = table_of("{x}", pd.DataFrame({"x": ["a", "b"]}, [7, 7]))
    progress = Progress(table, None, "", shown=False)
    for item in table.items:
        progress.fail(item, item.prompt)
    assert progress.failure("").failures == {(7, 0): "a", (7, 1): "b"}


@pytest.mark.parametrize("name", ["Q2: how so?", "Wow!", "a[0", "a.b", "x{y}", "a}b", " ", "", "7"])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, list])
def test_any_column_name_is_a_field(name, make):
    rows = make([{name: 1.5, "Q2": "other"}])
    template = "{{Q2}} {NAME} {NAME:.2f} {{{Q2!r}}}".replace("NAME", name)
    assert prompts_of(template, rows) == ["{Q2} 1.5 1.50 {'other'}"]


def test_a_row_with_a_gap_can_be_asked_and_the_others_keep_their_keys():
    rows = pd.DataFrame({"a": ["x", None], "b": [1.5, None], "photo": [None, None]})
    asked = Table.of("<{a}|{b:.1f}>", rows, "photo", unique=True, asks_with_gaps=True)
    assert [row.prompt for row in asked.rows] == ["<x|1.5>", "<|>"]
    assert asked.rows[0].key == table_of("<{a}|{b:.1f}>", rows).rows[0].key
