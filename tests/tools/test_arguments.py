"""Arguments as models really send them, and the Markdown that they add."""

import pytest

from cosmos_notebook.text import harmless_markdown
from tests.support.world import calls


def test_another_name_and_json_as_text_reach_the_tool(kernel):
    kernel.run(
        "@auggie.tool\ndef add(numbers: list[int], by: dict[str, int]):"
        "\n    return sum(numbers) * by['x']"
    )
    kernel.model.say(calls("python", source="6 * 7"), calls("add", numbers="[1, 2]", by='{"x": 5}'))
    kernel.run("%%auggie --approve auto\nGo")
    assert [each.strip() for each in kernel.model.requests[-1].tool_results] == ["42", "15"]


@pytest.mark.parametrize(
    "text",
    [
        "```python\nif a<b: steps[0](x)\nd[k]: int\n```",
        "Call `steps[0](x)` if `a<b`.",
        "See [the data](data/orders.csv), [above](#Method) and ![a chart](plot.png).",
    ],
)
def test_markdown_keeps_its_code_and_local_links(text):
    assert harmless_markdown(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "![x](https://example.org/a.png)",
        "![x](//example.org/a.png)",
        "\\`![x](https://example.org/a.png)`",
        "<img src=a>",
        "> ```\n<img src=a>",
        "```\n![x](https://example.org/a.png)",
    ],
)
def test_and_loads_nothing_from_afar(text):
    assert not {"![", "<i"} & {harmless_markdown(text)[at : at + 2] for at in range(len(text) + 9)}
