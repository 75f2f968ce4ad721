"""Generated notebooks, changed in one thing at a time."""

import shutil

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.replaying import fate, never_the_same, run_all
from tests.support.world import calls

ASK = "%%auggie --approve auto\n"
# Each kind of input: the cell above its turn, the prompt, and the turn's call. V is a variable that
# the first cell sets from a file, so that it can change while no cell's source does.
INPUTS = {
    "printed": ("print(V)", "Is V good?", None),
    "drawn": ("import matplotlib.pyplot as plt\nplt.plot([2, V]);", "Describe chart V", None),
    "reference": ("pass", "About $`V`", None),
    "inspected": ("pass", "Look at V", lambda v: calls("inspect", name=v)),
    "computed": ("pass", "Double V", lambda v: calls("python", code=f"twice_{v} = 2 * {v}")),
    "file": ("pass", "Read V", lambda v: calls("read", path=f"{v}.txt")),
    "nothing": ("print(object(), {'b', 'a'})", "Chat about V", None),
}


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(sorted(INPUTS)), min_size=2, max_size=5), st.data())
def test_a_changed_input_is_asked_again_and_no_change_is_unmarked(kernel, kinds, data):
    shutil.rmtree(kernel.folder / ".auggie", ignore_errors=True)
    names, steps = [f"v{number}" for number in range(len(kinds))], {}
    loading = "; ".join(f"{name} = int(open('{name}.txt').read())" for name in names)
    cells = {"load": loading, "start": ASK + "Begin"}
    for kind, name in zip(kinds, names, strict=True):
        above, prompt, call = INPUTS[kind]
        (kernel.folder / f"{name}.txt").write_text("1")
        cells[f"above {name}"] = above.replace("V", name)
        cells[f"turn {name}"] = ASK + (prompt := prompt.replace("V", name))
        steps[prompt] = [call(name)] if call else []
    kernel.model.script = never_the_same(steps)
    run_all(kernel, cells)
    assert set(map(fate, run_all(kernel, cells).values())) == {"replayed"}

    at = data.draw(st.integers(0, len(kinds) - 1))
    change = data.draw(st.sampled_from(["value", "value", "above", "turn", "new cell"]))
    if change == "value":
        (kernel.folder / f"v{at}.txt").write_text("5")
    elif change == "new cell":
        items = list(cells.items())
        items.insert(list(cells).index(f"turn v{at}"), ("new", "extra = 1"))
        cells = dict(items)
    else:
        cells[f"{change} v{at}"] += "\n0"
    fates = [*map(fate, run_all(kernel, cells).values())][1:]
    matters = (change, kinds[at]) != ("value", "nothing")
    assert fates[: at + 1] == ["replayed"] * at + ["asked" if matters else "replayed"]
    assert set(fates[at + 1 :]) <= {"May be out of date" if matters else "replayed"}
