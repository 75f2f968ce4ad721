"""python labelling.py CLIENT URL ROWS labels rows, 64 at once, and prints the seconds it took."""

import atexit
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal
from urllib.request import ProxyHandler, Request, build_opener

from pydantic import BaseModel

WORKERS, TEMPLATE = 64, "Label this ticket: {text}"
Rows = list[dict[str, str]]


class Label(BaseModel):
    topic: Literal["billing", "bug", "idea"]


def bare(url: str, rows: Rows) -> Callable[[], list]:
    def ask(row: dict[str, str]) -> Label:
        body = {"model": "small", "messages": [{"role": "user", "content": TEMPLATE.format(**row)}]}
        with opener.open(Request(f"{url}/chat/completions", json.dumps(body).encode())) as reply:
            return Label.model_validate_json(json.load(reply)["choices"][0]["message"]["content"])

    opener = build_opener(ProxyHandler({}))
    return lambda: list(ThreadPoolExecutor(WORKERS).map(ask, rows))


def ours(_url: str, rows: Rows) -> Callable[[], list]:
    """The agent has started, as it has in a notebook."""
    from cosmos_notebook import AgentPool

    atexit.register((pool := AgentPool(WORKERS, model="scripted/small")).close)
    pool._requests.model(pool._template)
    return lambda: pool.map(TEMPLATE, rows=rows, returns=Label, progress=False)


def lotus(url: str, rows: Rows) -> Callable[[], list]:
    import lotus
    import pandas as pd

    model = lotus.models.LM("openai/gpt-4o-mini", api_base=url, api_key="x", max_batch_size=WORKERS)
    lotus.settings.configure(lm=model)
    return lambda: list(pd.DataFrame(rows).sem_map(TEMPLATE)["_map"].map(Label.model_validate_json))


if __name__ == "__main__":
    client, url, count = sys.argv[1:]
    work = globals()[client](url, [{"text": f"Export {n} is blank."} for n in range(int(count))])
    began, labels = time.perf_counter(), work()
    seconds = time.perf_counter() - began
    assert labels == [Label(topic="bug")] * int(count)
    print(seconds)
