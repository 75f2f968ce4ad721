"""Looking is free, and one click covers what belongs together."""

import pytest

from cosmos_notebook.testing import Reply
from tests.support.world import calls

DATA = """\
import duckdb, sqlite3, sqlalchemy, pandas as pd, polars as pl
df = pd.DataFrame({'region': ['north', 'north', 'south'], 'total': [1, 2, 6]})
table = pl.DataFrame(df.to_dict('list'))
duck, lite = duckdb.connect(), sqlite3.connect(':memory:')
engine = sqlalchemy.create_engine('sqlite:///shop.db')
df.to_sql('orders', engine, index=False)
for con in (duck, lite): con.execute('create table orders (region text, total int)')
pending = duck.execute('select 42')
rows = iter([1, 2])
"""


def test_an_analysis_takes_one_click_for_each_turn_that_changes_something(kernel):
    (kernel.folder / "data").mkdir()
    (kernel.folder / "data/Sales.CSV").write_bytes(b"region,total\r\nnorth,1\r\n")
    kernel.run(DATA + "import os\npath, os.environ['PATH'] = os.environ['PATH'], ''")
    looks = [
        ("ls", {}, "data/"),
        ("find", {"pattern": "*.csv"}, "data/Sales.CSV"),
        ("grep", {"pattern": "nor.h"}, "data/Sales.CSV:2: north,1"),
        ("inspect", {"name": "df"}, "mean 3, std 2.64575, min 1"),
        ("inspect", {"name": "df['region']"}, "commonest north (2), south (1)"),
        ("inspect", {"name": "table.total"}, "median 2"),
        ("inspect", {"name": "df.shape"}, "(3, 2)"),
        ("inspect", {"name": "duck"}, "orders(region VARCHAR, total INTEGER)"),
        ("inspect", {"name": "lite"}, "orders(region TEXT, total INT)"),
        ("inspect", {"name": "engine"}, "orders(region TEXT, total BIGINT)"),
        ("inspect", {"name": "rows"}, "not been consumed"),
        ("inspect", {"name": "lite.execute('drop table orders')"}, "For more, use python"),
    ]
    kernel.model.say(Reply(tools=[look[:2] for look in looks]))
    try:
        kernel.run("%%auggie\nLook around", attended=False)
    finally:
        kernel.run("os.environ['PATH'] = path")
    for look, result in zip(looks, kernel.model.requests[-1].tool_results, strict=True):
        assert look[2] in result
    assert kernel.value("(pending.fetchall(), next(rows))") == ([(42,)], 1)

    three = [("python", {"code": f"{name} = 1"}) for name in "abc"]
    one_by_one = [Reply(tools=[call]) for call in three]
    for replies, button in (([Reply(tools=three)], "Allow"), (one_by_one, "Allow for this turn")):
        kernel.run("a = b = c = 0")
        kernel.model.say(*replies)
        cell = kernel.start(f"%%auggie\nChange, by {button}")
        kernel.click(button)
        assert cell.wait().status == "ok"
        assert kernel.value("a + b + c") == 3
    kernel.model.say(one_by_one[0])
    assert "needs approval" in kernel.fail("%%auggie\nThe next turn", attended=False).error


@pytest.mark.parametrize("tool", ["ls", "grep"])
def test_searching_outside_the_folder_asks(one_kernel, tool):
    one_kernel.model.say(calls(tool, path="..", **{"pattern": "x"} if tool == "grep" else {}))
    assert "needs approval" in one_kernel.fail("%%auggie\nGo", attended=False).error


def test_always_allow_covers_writes_in_the_folder_only_and_can_be_revoked(kernel):
    (outside := kernel.folder.parent / "outside.txt").write_text("precious\n")
    paths = ["a", "b", "../outside.txt"]
    kernel.model.say(*[calls("write", path=path, content="new\n") for path in paths])
    cell = kernel.start("%%auggie\nWrite")
    kernel.click("Always allow")
    kernel.see(f"Overwrite {outside}?")
    assert "-precious\n+new" in kernel.screen
    kernel.click("Deny")
    cell.wait()
    assert ((kernel.folder / "b").read_text(), outside.read_text()) == ("new\n", "precious\n")
    assert "Always allowed: write" in kernel.run("%auggie status").text
    kernel.run("%auggie revoke write")
    kernel.model.say(calls("write", path="c", content=""))
    assert "needs approval" in kernel.fail("%%auggie\nAgain", attended=False).error


def test_always_allow_does_not_cover_a_call_that_was_left_out(one_kernel):
    kernel = one_kernel
    both = [("write", {"path": "a.txt", "content": "a"}), ("bash", {"command": "touch b"})]
    kernel.model.say(Reply(tools=both))
    cell = kernel.start("%%auggie\nDo both")
    kernel.find("Always allow")
    boxes = [
        w["description"] for w in kernel.widgets.values() if w["_model_name"] == "CheckboxModel"
    ]
    kernel.set(boxes[1], value=False)
    kernel.click("Always allow")
    cell.wait()
    assert not (kernel.folder / "b").exists()
    assert "Always allowed: write." in kernel.run("%auggie status").text
