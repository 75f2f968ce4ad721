"""Waits on conditions that announce themselves in no other way."""

import time


def until(condition, patience=30):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.01)
    return result
