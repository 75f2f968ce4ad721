"""The pace against simulated servers, on a simulated clock."""

import math

import pytest

from cosmos_notebook.mapping.pace import Pace


def simulate(pace, rows, allowed=lambda now: math.inf, retry_after=None, tokens=100):
    """When each request was accepted, and how many were refused."""
    now, accepted, refused = 0.0, [], 0
    while len(accepted) < rows:
        if wait := pace.wait(now, rows - len(accepted)):
            now += wait + 1e-6
            continue
        pace.sent(now, tokens)
        if sum(at > now - 1 for at in accepted[-200:]) < allowed(now):
            accepted.append(now)
            pace.answered()
        else:
            refused += 1
            pace.refused(now, now + 0.001, retry_after)
        now += 0.002
    return accepted, refused


def test_the_users_limits_hold():
    assert simulate(Pace(120, None), 21)[0][-1] == pytest.approx(10, 0.01)
    assert simulate(Pace(None, 60_000), 21, tokens=500)[0][-1] == pytest.approx(10, 0.01)


@pytest.mark.parametrize("rate", [2, 10, 50])
def test_it_finds_a_servers_rate(rate):
    accepted, refused = simulate(Pace(None, None), 60 * rate, lambda _: rate)
    assert accepted[-1] < 1.3 * 59
    assert refused < 12


def test_it_honours_retry_after_and_speeds_up_again():
    accepted, _ = simulate(Pace(None, None), 3000, lambda now: 5 if now < 5 else math.inf, 7)
    assert accepted[5] >= 7
    assert accepted[-1] < 30
