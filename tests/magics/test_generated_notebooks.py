"""Generated notebooks, changed in one thing at a time."""

import shutil
import sqlite3
from contextlib import closing

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.replaying import fate, never_the_same, run_all
from tests.support.world import calls

STALE = "May be out of date"
TIMES = "Differs only in times"
QUERY = "print(db.execute('select n from V').fetchall())"
# Each kind of input: the cell above its turn, the prompt, the turn's call, and what becomes of its
# words when V changes. The first cell sets V from a file, so that no cell's source has to change.
INPUTS = {
    "printed": ("print(V)", "Is V good?", None, STALE),
    "drawn": ("import matplotlib.pyplot as plt\nplt.plot([2, V]);", "Chart V?", None, STALE),
    "reference": ("pass", "About $`V`", None, "asked"),
    "inspected": ("pass", "Look at V", ("inspect", "name", "V"), STALE),
    "computed": ("pass", "Double V", ("python", "code", "twice_V = 2 * V"), STALE),
    "changed": ("of_V = [V]", "Grow V", ("python", "code", "of_V.append(0)"), STALE),
    "file": ("pass", "Read V", ("read", "path", "V.txt"), STALE),
    "database": ("pass", "Query V", ("python", "code", QUERY), STALE),
    "date": ("print(f'Latest order: 2026-01-0{V}')", "When was V?", None, TIMES),
    "duration": ("print(f'took {V}.5 days')", "How long was V?", None, TIMES),
    "path": ("print(f'Top page /shop/{V}/')", "Where was V?", None, TIMES),
    "nothing": ("print(object(), {'b', 'a'})", "Chat about V", None, "replayed"),
}
TURNS = st.lists(st.tuples(st.sampled_from(sorted(INPUTS)), st.booleans()), min_size=2, max_size=4)


def set_input(kernel, name, value):
    (kernel.folder / f"{name}.txt").write_text(str(value))
    with closing(sqlite3.connect(kernel.folder / "s.db")) as db:
        db.executescript(f"drop table if exists {name}; create table {name} as select {value} as n")


def notebook_of(kernel, turns):
    """A turn binds a value or does not. The last one rests on nothing but the others."""
    names = [f"v{number}" for number in range(len(turns))]
    loading = "; ".join(f"{name} = int(open('{name}.txt').read())" for name in names)
    cells = {"load": f"import sqlite3; db = sqlite3.connect('s.db'); {loading}"}
    cells["start"] = "%%auggie\nBegin"
    steps = {}
    for (kind, binds), name in zip(turns, names, strict=True):
        above, prompt, call, _ = INPUTS[kind]
        prompt = prompt.replace("V", name)
        set_input(kernel, name, 1)
        cells[f"above {name}"] = above.replace("V", name)
        flags = f"-o said_{name}" if binds else ""
        cells[f"turn {name}"] = f"%%auggie --approve auto {flags}\n{prompt}"
        steps[prompt] = [calls(call[0], **{call[1]: call[2].replace("V", name)})] if call else []
    kernel.model.script = never_the_same(steps)
    return cells | {"end": "%%auggie -o headline\nA headline"}


def fates_of(kernel, cells):
    return [*map(fate, run_all(kernel, cells).values())][1:]


@settings(max_examples=16, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TURNS, st.data())
def test_no_value_is_stale_no_change_is_silent_and_nothing_else_warns(kernel, turns, data):
    shutil.rmtree(kernel.folder / ".auggie", ignore_errors=True)
    cells = notebook_of(kernel, turns)
    at = data.draw(st.integers(0, len(turns) - 1))
    kind, binds = turns[at]
    turn = f"turn v{at}"
    items = list(cells.items())
    after = list(cells).index(turn) + 1
    run_all(kernel, dict(items[:after]))
    twice = cells[turn].replace("auto", data.draw(st.sampled_from(["auto", "auto --fresh"])))
    for cell, source in [(turn, twice), *items[after:]]:
        kernel.run(source, cell)
    assert kind != "changed" or kernel.value(f"of_v{at}") == [1, 0]
    assert set(fates_of(kernel, cells)) == {"replayed"}

    change = data.draw(st.sampled_from(["value", "value", "value", "above", "turn", "new cell"]))
    expected = {"value": INPUTS[kind][3], "turn": "asked"}.get(change, STALE)
    if change == "value":
        set_input(kernel, f"v{at}", 5)
    elif change == "new cell":
        cells = dict([*items[: after - 1], ("new", "extra = 1"), *items[after - 1 :]])
    else:
        cells[f"{change} v{at}"] += "\n0"
    fates = fates_of(kernel, cells)
    assert fates[:at] == ["replayed"] * at
    if expected == "replayed":
        assert set(fates) == {"replayed"}
    else:
        assert fates[at] == ("asked" if binds else expected)
        bind = [*(binds for _, binds in turns), True]
        assert {each for each, binds in zip(fates[at:], bind[at:], strict=True) if binds} == {
            "asked"
        }
        assert "asked" not in fates_of(kernel, cells)
