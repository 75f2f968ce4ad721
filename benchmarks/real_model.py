"""Real Ollama with SmolLM2-1.7B, beside bare requests. The first run downloads 3.4 GB."""

import json
import time
from collections.abc import Iterator
from urllib.request import ProxyHandler, Request, build_opener

from tests.support.kernel import Kernel
from tests.support.ollama import Ollama
from tests.support.tools import CUMULATIVE, DELTA

from .table import Row, new_world

MODEL, QUESTION = "smol-1.7b", "Capital of Peru? One word."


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
                said, took = turn(kernel, "")
                yield Row("With all tools", took, "an answer or a clear error", bool(said))
