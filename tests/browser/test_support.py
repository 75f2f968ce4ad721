"""A browser fixture that fails leaves nothing behind to fail the tests after it."""

import asyncio

import psutil
import pytest
from playwright.sync_api import Error

from tests.support.browser import Jupyter


def test_a_failed_start_stops_the_server_and_playwright(world, monkeypatch):
    monkeypatch.setenv("COSMOS_TEST_CHROMIUM", str(world.root / "no-such-browser"))
    before = set(psutil.Process().children())
    with pytest.raises(Error, match="no-such-browser"):
        Jupyter(world)
    assert set(psutil.Process().children()) <= before
    asyncio.run(asyncio.sleep(0))  # This raises while Playwright's loop is running.
