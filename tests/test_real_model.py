"""Real Ollama, with SmolLM2-135M. It is too small to be right, but not to answer."""

import pytest

from tests.support.ollama import MAX_TOKENS, Ollama

# The first test also waits while the models are downloaded and imported.
pytestmark = pytest.mark.everywhere


@pytest.fixture(scope="module")
def ollama():
    with Ollama("smol-plain", "smol-135m", "sentences") as server:
        yield server


def test_it_connects_streams_an_answer_and_gives_a_typed_one(both, ollama):
    kernel = both.kernel(**both.without_a_model())
    shown = kernel.run(f"%auggie connect {ollama.url} --max-tokens {MAX_TOKENS}").text
    assert "smol-135m:latest. " in shown
    assert "sentences" not in shown
    assert "4,096 tokens is too small" in shown
    assert "OLLAMA_CONTEXT_LENGTH" in shown

    cell = kernel.start("%%auggie --tools none\nWrite a long story about a llama.")
    kernel.wait_for(lambda: "Writing" in kernel.screen, 120)
    kernel.wait_for(lambda: cell.done, 120)
    story = kernel.value("__import__('cosmos_notebook').auggie.last.text")
    assert len(story) > 20
    assert len(story.split()) <= MAX_TOKENS
    kernel.run("%auggie new\n%auggie model plain\nfrom typing import Literal")
    cell = kernel.run("%%auggie -o mood --as Literal['good', 'bad']\nThe review: I love it.")
    assert kernel.value("mood") in ("good", "bad")
    assert "No tools" in cell.text
    assert "It answers" in kernel.run("%auggie doctor").text
    assert "OLLAMA_CONTEXT_LENGTH" in kernel.fail("%%auggie\n" + "Say it again. " * 2000).error
    assert not both.model.requests
