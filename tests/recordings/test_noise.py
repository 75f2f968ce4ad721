"""What differs between two runs of the same code is noise, and data that looks like it is not."""

import pytest

from cosmos_notebook.tools.noise import without_noise

TIMED = "began = time.perf_counter()"


@pytest.mark.parametrize(
    ("form", "one", "other", "source"),
    [
        ("Wall time: {}", "12 ms", "1.1 s", "%%time"),
        ("{}", "0.12s", "0.31s", TIMED),
        ("duration: {}", "0.12", "0.31", TIMED),
        ("It is {}", "14:05", "17:41", "print(datetime.now())"),
        ("load took {}", "0.12", "0.31", "load()"),
        ("3 passed in {}", "0.12s", "0.31s", "!pytest"),
        ("Training time: {}", "1.5", "2.25", "train()"),
        ("100%|██| 9/9 [{}]", "00:01<00:00, 8.1it/s", "00:02<00:00, 4.0it/s", "fit()"),
        ("9/9 - {}/step - loss: 0.3", "1s 20ms", "0s 8ms", "fit()"),
        ("{} INFO started", "14:05:11", "17:41:59", "run()"),
    ],
)
def test_timings_are_noise(form, one, other, source):
    assert without_noise(form.format(one), source) == without_noise(form.format(other), source)


@pytest.mark.parametrize(
    ("form", "one", "other"),
    [
        ("Mean delivery time: {}", "12.5", "47.9"),
        ("p95 latency {} ms", "120", "950"),
        ("Best decade: {}", "1980s", "2010s"),
        ("duration    {}", "12.5", "99.1"),
        ("Delivered in {} minutes", "30", "45"),
        ("Busiest at {}", "14:00", "17:00"),
        ("Opens at {}", "09:00:00", "09:30:00"),
        ("Timedelta('0 days {}')", "00:12:31", "00:47:02"),
        ("Epoch 3 - 1s - loss: {}", "0.3", "0.9"),
    ],
)
def test_data_is_not(form, one, other):
    source = "print(df.time.mean())"
    assert without_noise(form.format(one), source) != without_noise(form.format(other), source)
