"""The flags that a message in the panel begins with."""

import pytest

from cosmos_notebook.app.flags import leading_flags, split


@pytest.mark.parametrize(
    ("flags", "prompt"),
    [
        ("", "Why is --fresh there?"),
        ("", "- a list\n- of things"),
        ("--fresh --approve auto", "mend it"),
        ("-o n --as dict[str, list[int]]", "Count [these] up"),
        ("--as int | None --image 'my chart.png'", "How many?"),
        ("--model=small", "Hi"),
    ],
)
@pytest.mark.parametrize("between", [" ", "\n"])
def test_they_end_where_the_prompt_begins(flags, prompt, between):
    assert leading_flags(f"{flags}{between}{prompt}".strip()) == (flags, prompt)


def test_an_empty_value_is_a_word():
    assert split('--model "" --as int | None') == ["--model", "", "--as", "int | None"]
