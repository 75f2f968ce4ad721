"""Real Ollama with SmolLM2-1.7B, beside bare requests. The first run downloads 3.4 GB."""

import json
import operator
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, Request, build_opener

from tests.support.kernel import Kernel
from tests.support.ollama import Ollama
from tests.support.tools import CUMULATIVE, DELTA

from .reviews import REVIEWS
from .table import Row, new_world

MODEL, QUESTION = "smol-1.7b", "Capital of Peru? One word."
TEMPLATE = "Is this review positive or negative? {text}"
_VALUE = {"value": {"type": "string", "enum": ["positive", "negative"]}}
_SCHEMA = {"type": "object", "properties": _VALUE, "required": ["value"]}
SENTIMENT = {"type": "json_schema", "json_schema": {"name": "answer", "schema": _SCHEMA}}


def bare(url: str, prompt: str, **more: object) -> tuple[str, int]:
    body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}], **more}
    request = Request(f"{url}/v1/chat/completions", json.dumps(body).encode())
    with build_opener(ProxyHandler({})).open(request) as reply:
        answer = json.load(reply)
    return answer["choices"][0]["message"]["content"], answer["usage"]["prompt_tokens"]


def turn(kernel: Kernel, flags: str) -> tuple[str, str]:
    """The answer or the error, and what it took."""
    kernel.run("%auggie new\nfrom cosmos_notebook import auggie\nauggie.client")
    began, cell = time.perf_counter(), kernel.start(f"%%auggie -o said {flags}\n{QUESTION}")
    kernel.wait_for(lambda: cell.done, 900)
    seconds, tokens = time.perf_counter() - began, kernel.value("auggie.last.usage.input")
    said = cell.error or kernel.value("said")
    return said, f"{said[:60]!r}; {tokens:,} tokens in; {seconds:.1f} s"


def labelling(kernel: Kernel, url: str, release: str) -> Row:
    def ask(text: str) -> str:
        said = bare(url, TEMPLATE.format(text=text), response_format=SENTIMENT)[0]
        return json.loads(said)["value"]

    def right(labels: list[str]) -> int:
        return sum(map(operator.eq, labels, REVIEWS.values()))

    kernel.run(f"from typing import Literal\nrows = {[{'text': text} for text in REVIEWS]}")
    began, floor = time.perf_counter(), right([*ThreadPoolExecutor(4).map(ask, REVIEWS)])
    between = time.perf_counter()
    cell = kernel.start(
        f"got = auggie.map({TEMPLATE!r}, rows=rows, returns=Literal['positive', 'negative'])"
    )
    kernel.wait_for(lambda: cell.done, 900)
    ratio, ours = (time.perf_counter() - between) / (between - began), right(kernel.value("got"))
    result = f"{ours} right against {floor}, in {ratio:.2f} times their {between - began:.0f} s"
    what = f"A typed map of 50 reviews against bare requests, pi {release}"
    return Row(what, result, "as accurate, at most 1.5", ours >= floor and ratio <= 1.5)


def measure() -> Iterator[Row]:
    with Ollama(MODEL) as ollama:
        for release in (CUMULATIVE, DELTA):
            with new_world(release) as world:
                settings = {"COSMOS_REPLAY": "off", "COSMOS_APPROVE": "read-only"}
                kernel = world.kernel(**world.without_a_model(), **settings)
                connecting = kernel.start(f"%auggie connect {ollama.url} --max-tokens 100")
                kernel.wait_for(lambda cell=connecting: cell.done, 300)
                began, (said, tokens) = time.perf_counter(), bare(ollama.url, QUESTION)
                took = f"{said!r}; {tokens} tokens in; {time.perf_counter() - began:.1f} s"
                yield Row(f'"{QUESTION}", a bare request', took)
                said, took = turn(kernel, "--tools none")
                yield Row(f"`--tools none`, pi {release}", took, "Lima", "Lima" in said)
                said, took = turn(kernel, "--tools none --as str")
                yield Row("The same, typed", took, "a valid value", "TurnFailed" not in said)
                yield labelling(kernel, ollama.url, release)
                said, took = turn(kernel, "")
                yield Row("With all tools", took, "an answer or a clear error", bool(said))
