"""Opt in with `-m real_model`. docs/development.md says how to start a small model."""

import os

import pytest


@pytest.mark.real_model
def test_a_real_model_answers_a_cell(both):
    url, model = os.environ["COSMOS_TEST_MODEL_URL"], os.environ.get("COSMOS_TEST_MODEL", "")
    agent = both.pi.command_line("--no-tools")
    kernel = both.kernel(COSMOS_AGENT=agent, **both.without_a_model())
    kernel.run(f"%auggie connect {url} {model} --max-tokens 40")
    cell = kernel.start("%%auggie -o said\nWhat is the capital of France?")
    kernel.wait_for(lambda: cell.done, 150)
    print(cell.text, cell.error)
    assert "Paris" in kernel.value("said")
    assert not both.model.requests
