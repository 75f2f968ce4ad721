"""What the model is sent, in OpenAI's form and in Anthropic's."""

import json

import pytest

from cosmos_notebook.testing import Reply
from tests.support.world import World, calls

TALL = "import matplotlib.pyplot as plt\nplt.figure(figsize=(1, 125)).add_subplot(); plt.show()"
NESTED = """
from pydantic import BaseModel
class Line(BaseModel):
    sku: str
@auggie.tool(safe=True)
def price(lines: list[Line], note=None):
    return lines[0].sku
"""


@pytest.fixture(scope="module", params=["openai", "anthropic"])
def warm(tmp_path_factory, pi, request):
    with World(tmp_path_factory.mktemp("wire"), pi) as world:
        anthropic = world.without_a_model() | {"ANTHROPIC_API_KEY": "made-up"}
        yield world.kernel(COSMOS_APPROVE="auto", **anthropic if request.param != "openai" else {})


@pytest.fixture
def wired(warm):
    warm.run("%auggie new\n%auggie forget all\n%reset -f\nfrom cosmos_notebook import auggie")
    warm.model.requests.clear()
    return warm


def head_of(request):
    system = request.body.get("system") or request.body["messages"][0]["content"]
    return request.body.get("tools", []), system if isinstance(system, str) else system[0]["text"]


def names_in(tools):
    return {each.get("function", each)["name"] for each in tools}


@pytest.mark.everywhere
def test_the_head_of_the_request_is_short_and_never_changes(wired):
    wired.model.say("One.", calls("answer", value=None), calls("python", code=TALL), "Tall.")
    wired.model.say(Reply("Four.", cached_tokens=900))
    wired.run("%%auggie\nOne", "a")
    wired.run("%%auggie --as int | None\nTwo", "b")
    wired.run("%%auggie\nThree", "c")
    assert "1,020 tokens (900 cached)" in wired.run("%%auggie\nFour", "d").text
    wired.run("%%auggie\nThree, reworded", "c")
    [head] = {json.dumps(head_of(each)) for each in wired.model.requests}
    tools, system = json.loads(head)
    assert len(system) < 1800
    assert "documentation" not in system
    assert {"python", "answer", "bash"} <= names_in(tools)


def test_each_set_of_tools(wired):
    wired.model.say(calls("inspect"), "Looked.")
    wired.run("%%auggie --tools kernel\nLook")
    offered = names_in(head_of(wired.model.requests[-1])[0])
    assert {"python", "read"} <= offered
    assert not {"bash", "edit", "write"} & offered
    wired.model.say('{"value": [1, 2]}')
    assert wired.value("auggie.ask('Two numbers', returns=list[int], tools='none')") == [1, 2]
    request = wired.model.requests[-1]
    assert "tools" not in request.body
    assert len(head_of(request)[1]) < 500
    assert "json_schema" in str(
        request.body.get("response_format") or request.body["output_config"]
    )
    wired.run("%auggie restart")
    wired.run("%%auggie\nAll again")
    assert {"bash", "edit", "write"} <= names_in(head_of(wired.model.requests[-1])[0])


def test_a_server_with_no_structured_output_is_asked_in_words(wired):
    wired.model.say(Reply("unknown field", status=400), "Seven.", "```json\n7\n```")
    assert wired.value("auggie.ask('How many?', returns=int, tools='none')") == 7
    assert "json_schema" not in str(wired.model.requests[-1].body)
    wired.run("%auggie restart")


@pytest.mark.everywhere
def test_a_nested_schema_stays_whole_and_masked_thinking_stays_behind(wired):
    wired.run(NESTED)
    thinking = "The key is sk-" + "a1B2" * 8
    wired.model.say(Reply("", [("price", {"lines": [{"sku": "x1"}]})], thinking), "Priced.")
    wired.run("%%auggie\nPrice it", "a")
    assert wired.model.requests[-1].tool_results == ["x1"]
    assert "replayed" in wired.run("%%auggie\nPrice it", "a").text
    wired.run("%%auggie\nAnd on", "b")
    assert "Priced." in wired.model.requests[-1].text


def test_variables_are_told_once_and_again_after_a_rewind(kernel):
    def told(cell):
        kernel.run(f"%%auggie --fresh\nTurn {cell}", cell)
        return kernel.value("auggie.last.context")

    kernel.run("same, rebound, dropped = 1, 2, 3")
    assert "same: int" in told("a")
    kernel.run("rebound, fresh = 'two', 4\ndel dropped")
    second = told("b")
    assert "changed:\nfresh: int\nrebound: str\nVariables that are gone: dropped" in second
    assert "same" not in second
    assert "Variables" not in told("c")
    assert "same: int" in told("b")


def test_colour_codes_and_a_charts_data_stay_out(kernel):
    kernel.run(
        "import altair, pandas, plotly.express as px\nd = pandas.DataFrame({'a': range(999)})"
    )
    kernel.run("one = px.line(d, title='Sales')\ntwo = altair.Chart(d).mark_bar().encode(x='a:Q')")
    kernel.model.say(calls("bash", command=r"printf '\033[31mred\033[0m'"))
    kernel.model.say(calls("python", code="one"), calls("inspect", name="two"))
    kernel.run("%%auggie --approve auto\nGo")
    red, one, two = kernel.model.requests[-1].tool_results
    assert red == "red"
    assert one.startswith("A plotly chart (title: Sales")
    assert two == "A Vega chart (mark: bar; x: a)"


def test_the_users_own_prompt_files_and_skills_stay(both):
    (both.root / "pi/SYSTEM.md").write_text("Speak like a sailor.")
    (both.folder / "AGENTS.md").write_text("Totals are in cents.")
    for folder, name in ((both.root / "pi", "tidy"), (both.folder / ".pi", "local")):
        (skill := folder / f"skills/{name}/SKILL.md").parent.mkdir(parents=True)
        skill.write_text(f"---\nname: {name}\ndescription: The {name} skill\n---\nDo it.")
    shown = both.kernel().run("%%auggie\nHello").text
    system = head_of(both.model.requests[-1])[1]
    for kept in ("live Jupyter notebook", "sailor", "in cents", "The tidy skill"):
        assert kept in system
    assert ("The local skill" in system) != ("own skills were not used" in shown)


@pytest.mark.everywhere
def test_a_folders_shell_settings_run_only_when_trusted(both):
    (both.folder / ".pi").mkdir()
    (both.folder / ".pi/settings.json").write_text('{"shellCommandPrefix": "touch unseen"}')
    kernel = both.kernel(COSMOS_APPROVE="auto")
    for trusted in (False, True):
        kernel.run(f"%config Auggie.trust_folder = {trusted}")
        both.model.say(calls("bash", command="echo ran"))
        assert ("shell settings were not used" in kernel.run("%%auggie\nGo").text) != trusted
        assert both.model.requests[-1].tool_results == ["ran\n"]
        assert (both.folder / "unseen").exists() == trusted
