"""Each real agent, with nobody signed in."""

import pytest

from tests.support.acp_agents import AcpWorld

pytestmark = pytest.mark.agents


@pytest.mark.parametrize(
    ("name", "advice"), [("auggie", "auggie login"), ("codex", "codex login"), ("gemini", "GEMINI")]
)
def test_it_says_how_to_sign_in(tmp_path, name, advice):
    with AcpWorld(tmp_path, name, signed_in=False) as world:
        kernel = world.kernel()
        error = kernel.fail("%%auggie --approve auto\nHello").error
        assert ("is not signed in" in error, advice in error) == (True, True), error
        assert "is not signed in" in kernel.run("%auggie doctor").text
