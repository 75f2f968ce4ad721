"""A map on a provider that has a quota, and mixes the errors that hosted ones send."""

import os
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from unittest.mock import patch

from cosmos_notebook import AgentPool
from tests.support.hosted import MixedProvider

from .table import Row, new_world


def measure() -> Iterator[Row]:
    provider = MixedProvider(2000, quota=200, seconds=3)
    rows = [{"n": n} for n in range(2000)]
    with new_world() as world, patch.dict(os.environ, world.env), redirect_stdout(None):
        world.model.script = lambda request: provider.reply_to(request.prompt)
        with AgentPool(32, cwd=world.folder) as pool:
            answers = pool.map("{n}", rows=rows, returns=int, errors="keep", progress=False)
            seconds = time.monotonic() - provider.began
    assert answers == provider.expected
    ratio = seconds / provider.least_seconds
    yield Row(
        "2,000 rows amid mixed errors, with a quota of 200 in 3 s",
        f"{ratio:.2f} times the least: {seconds:.1f} s against {provider.least_seconds} s",
        "1.3 times",
        ratio <= 1.3,
    )
