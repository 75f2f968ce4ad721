from types import SimpleNamespace

import pytest

from cosmos_notebook.masking.known import Masker
from cosmos_notebook.tools import searching
from cosmos_notebook.turns.refusal import Refusal


def grep(folder, pattern, text):
    (folder / "a.txt").write_text(text)
    tools = {tool.name: tool for tool in searching.searching_tools(folder, Masker())}
    effects = SimpleNamespace(
        folder=folder, here=folder, inputs=SimpleNamespace(read_file=lambda path: None)
    )
    return tools["grep"].run({"pattern": pattern}, effects, print).text


@pytest.mark.parametrize("pattern", [r"^(\w+ ?)+$", r"^(a|aa)+$"])
def test_a_pattern_that_would_run_for_ever_stops_at_the_deadline(tmp_path, monkeypatch, pattern):
    monkeypatch.setattr(searching, "MAX_SECONDS", 0.2)
    with pytest.raises(Refusal, match="simpler pattern"):
        grep(tmp_path, pattern, "a" * 30_000 + "!")


def test_a_word_at_the_end_of_a_long_line_is_found(tmp_path):
    assert grep(tmp_path, "needle$", "hay " * 8000 + "needle\r\n").endswith("hay needle")


def test_a_line_is_masked_by_what_stands_above_it(tmp_path):
    assert grep(tmp_path, "bob", "user,password\nbob,cat\n") == "a.txt:2: bob,***"
    assert grep(tmp_path, "^ ", "api_key: >-\n  Zq81Kw43\n") == "a.txt:2: ***"


def test_a_secret_cannot_be_guessed_by_searching(tmp_path):
    assert grep(tmp_path, "Zq8", "password: Zq81Kw43\n") == "Nothing matches."
