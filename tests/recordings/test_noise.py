"""Known noise is no difference. What may be noise is told apart, and all else is data."""

from datetime import date, timedelta
from pathlib import Path

import pytest

from cosmos_notebook.tools.noise import Likeness, likeness
from cosmos_notebook.tools.tool import Outcome

TIMED = "began = time.perf_counter()"
TODAY = date.today()


def compared(form, one, other, source="print(df.time.mean())"):
    return likeness(*(Outcome(form.format(each), source=source).digest for each in (one, other)))


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("Wall time: {}", "12 ms", "1.1 s"),
        ("<object object at {}>", "0x7f00aa10", "0x7f99bb20"),
        ("<pyarrow.Buffer address={} size=8>", "0x7f00aa10", "0x7f99bb20"),
        ("<Layer {} name='a'>", "0x7f12ab34cd56", "0x55d0c0ffee10"),
        ("<Layer {}>", "0x7f00aa10", "0x7f99bb20"),
        ("Cell In[{}], line 1", 3, 14),
        ("{}", "{'a', 'b'}", "{'b', 'a'}"),
        ("100%|██| 9/9 [{}]", "00:01<00:00, 8.1it/s", "00:02<00:00, 4.0it/s"),
        ("9/9 - {}/step - loss: 0.3", "1s 20ms", "0s 8ms"),
        ("Dep. Variable: y Date:      {}   Prob (F):", "Mon, 05 Jan 2026", "Tue, 06 Jan 2026"),
        (r"Dep. Variable: y \textbf{{Time:}} & {} &", "14:05:11", "09:41:59"),
        ("File {}/site-packages/pandas/core/frame.py:9", "/opt/a/lib", "~/venv/lib"),
    ],
)
def test_known_noise_is_no_difference(form, one, other):
    assert compared(form, one, other) == Likeness.SAME


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("Latest order: {}", TODAY - timedelta(1), TODAY),
        ("Latest order: {}", "2019-03-01 10:00:00", "2020-04-02 11:30:05"),
        ("Due {}", "March 3, 2024", "April 12, 2024"),
        ("datetime.date({})", "2024, 3, 3", "2024, 4, 12"),
        ("took {} days", 3.2, 9.7),
        ("Winning time {}", "2:04:11", "2:19:58"),
        ("Top page {}", "/shop/shoes/", "/blog/returns/"),
        ("p95 latency {} ms", 120, 950),
        ("load took {}", 0.12, 0.31),
        ("3 passed in {}", "0.12s", "0.31s"),
        ("{} INFO started", "14:05:11", "17:41:59"),
        ("Timedelta('0 days {}')", "00:12:31", "00:47:02"),
    ],
)
def test_what_may_be_noise_is_told_apart(form, one, other):
    assert compared(form, one, other) == Likeness.BUT_FOR_TIMES


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("Revenue {}", 1798000000, 1798999999),
        ("Mean delivery time: {}", 12.5, 47.9),
        ("Best decade: {}", "1980s", "2010s"),
        ("duration    {}", 12.5, 99.1),
        ("Epoch 3 - 1s - loss: {}", 0.3, 0.9),
        ("At 14:00 there were {}", 3, 8),
    ],
)
def test_all_else_is_data(form, one, other):
    assert compared(form, one, other) == Likeness.DIFFERENT


def test_a_bare_number_may_be_a_timing_where_its_code_reads_a_clock():
    assert compared("duration: {}", 0.12, 0.31, TIMED) == Likeness.BUT_FOR_TIMES


def test_the_working_folder_is_noise_and_equal_text_is_equal_in_any_folder(tmp_path, monkeypatch):
    digests = []
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        texts = (f"Saved {Path.cwd()}/a.csv", f"Read {tmp_path}/here/a.csv")
        digests.append([Outcome(each).digest for each in texts])
    assert [likeness(*pair) for pair in zip(*digests, strict=True)] == [Likeness.SAME] * 2
