"""Handing things from one thread to another."""

import math

from cosmos_notebook.threads import Inbox, spawn


def test_a_wait_ends_however_short_its_limit_is():
    """With a SimpleQueue on Python 3.11, this hangs within a few hundred rounds."""
    inbox = Inbox()
    for number in range(5000):
        inbox.put(number)
        assert inbox.take() == number
        assert not inbox.wait(1e-6 * (number % 6 - 1))


def test_everything_arrives_in_order_and_wakes_a_wait_with_no_limit():
    inbox = Inbox()
    spawn(lambda: [*map(inbox.put, range(5000))], "sender")
    taken = [inbox.take() for _ in range(5000) if inbox.wait(math.inf)]
    assert taken == list(range(5000))
