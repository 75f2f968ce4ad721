import subprocess
import sys
from contextlib import suppress

import dask.array
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_notebook import describe
from cosmos_notebook.errors import UsageError
from cosmos_notebook.kernel.description import MAX_DESCRIPTION, safely_describe
from cosmos_notebook.kernel.references import attach, references_in
from cosmos_notebook.masking.known import Masker


class Broken:
    def __repr__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (pd.DataFrame({"a": [1, None]}), "2 rows, 1 columns\n  a (float64): 1 null"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "1 rows, 2 columns"),
        (pd.DataFrame(np.zeros((3, 5000))), "4,940 more columns"),
        (pd.DataFrame({"password": ["hunter2"]}), "***"),
        (pd.DataFrame({"token": ["the"], "first_pass": [0.5]}), "the         0.5"),
        (pl.DataFrame({"a": [1, None]}), "a (Int64): 1 null"),
        (pl.DataFrame({"password": ["hunter2"]}), "***"),
        (pl.LazyFrame({"a": [1]}), "not computed"),
        (dask.array.ones(3), "not computed"),
        (np.zeros((2, 3), "int8"), "shape (2, 3), dtype int8"),
        (references_in, "def references_in"),
        ("x" * 10**7, "cut from 10,000,000"),
        ({"api_key": "hunter2"}, "***"),
        (list(range(10**6)), "1,000,000 items"),
        (Broken(), "Broken"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_description_is_useful_and_bounded(value, shown):
    described = safely_describe(value)
    assert shown in described
    assert "hunter2" not in described
    assert len(described) < MAX_DESCRIPTION + 100


def test_an_iterator_is_not_consumed():
    numbers = iter([1, 2])
    attach("$`numbers` $`[numbers]`", [], {"numbers": numbers}, Masker())
    assert list(numbers) == [1, 2]


def test_users_can_extend_it():
    class Mine: ...

    describe.register(Mine, lambda _: "my own words")
    assert safely_describe(Mine()) == "my own words"


def test_it_imports_no_library():
    script = (
        "import sys; from cosmos_notebook import describe; describe(object()); "
        "print({'pandas', 'numpy', 'polars', 'matplotlib', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_expansion_is_one_pass_and_skips_fenced_code():
    counted = []
    prompt = (
        "$`text` $`count(1)` $`count(1)` $5 {x} `US$` or `EUR`\n```sh\necho $`date`\n```\n$`1 + 1`"
    )
    attached = attach(prompt, [], {"text": "$`1 / 0`", "count": counted.append}, Masker())
    assert counted == [1]
    assert references_in(prompt) == ["text", "count(1)", "1 + 1"]
    assert "$`1 / 0`" in attached.text


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"$`~\n x1(\\{\0\ud800", "```", "$`", "$`x`"])).map("".join))
def test_any_prompt_has_its_references_attached_or_is_refused(prompt):
    with suppress(UsageError):
        assert len(attach(prompt, [], {"x": 1}, Masker()).inputs) == len(references_in(prompt))
