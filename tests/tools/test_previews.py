"""What the user is shown of a change before they approve it."""

import pytest

from cosmos_notebook.masking.known import Masker
from cosmos_notebook.tools.previews import diff, preview_change
from cosmos_notebook.turns.actions import Edits, Replacement, Writes
from cosmos_notebook.turns.refusal import Refusal


def changed_lines(text):
    return [line for line in text.split("\n") if line.startswith(("+", "-"))]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("a\nb\n", "a\nc\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c"),
        ("", "a\n", "@@ -0,0 +1 @@\n+a"),
        ("a\n", "", "@@ -1 +0,0 @@\n-a"),
        ("-- a", "++ b", "@@ -1 +1 @@\n--- a\n+++ b"),
        ("a\n", "a\n", "(no change)"),
    ],
)
def test_diff(before, after, expected):
    assert diff(before, after) == expected


def test_a_whole_diff_leaves_no_line_out():
    before = "first\n" + "middle\n" * 9
    assert "first" not in diff(before, before + "last")
    assert "first" in diff(before, before + "last", whole=True)
    assert diff(before, before, whole=True) == before


def edits(**replacements):
    return Edits("a.txt", tuple(Replacement(old, new) for old, new in replacements.items()))


# The file's content, the change, the lines that differ, and a word of the caveat.
PREVIEWS = {
    "a new file": (None, Writes("a.txt", "new\n"), ["+new"], ""),
    "an overwritten file": ("old\n", Writes("a.txt", "new\n"), ["-old", "+new"], ""),
    "an edit": ("x = a\n", edits(a="b"), ["-x = a", "+x = b"], ""),
    "a byte order mark": ("\ufeffa\n", edits(a="b"), ["-a", "+b"], ""),
    "edits do not see each other": ("a b\n", edits(a="bbb", b="a"), ["-a b", "+bbb a"], ""),
    "old text twice": ("a a\n", edits(a="b"), ["-a", "+b"], "loosely"),
    "old text missing": ("x\n", edits(a="b"), ["-a", "+b"], "loosely"),
    "an edit of an empty file": ("", edits(a="b"), ["-a", "+b"], "loosely"),
    "a write over a huge file": ("x" * 2**20, Writes("a.txt", "new"), ["+new"], "not shown"),
    "an edit of a huge file": ("x" * 2**20, edits(a="b"), ["-a", "+b"], "not shown"),
}


@pytest.mark.parametrize(("content", "change", "lines", "word"), PREVIEWS.values(), ids=PREVIEWS)
def test_previews(tmp_path, content, change, lines, word):
    path = tmp_path / "a.txt"
    if content is not None:
        path.write_text(content, encoding="utf-8")
    shown, caveat = preview_change(change, path, Masker())
    assert changed_lines(shown) == lines
    assert word in caveat
    assert bool(caveat) == bool(word)
    assert (path.read_text(encoding="utf-8") if path.exists() else None) == content


def test_edits_that_overlap_are_refused(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("abcdef")
    with pytest.raises(Refusal, match="overlap"):
        preview_change(edits(abcd="X", cdef="Y"), path, Masker())


def test_a_secret_in_another_encoding_is_not_spoilt(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text('password = "Bär-12345678"\n', encoding="latin-1")
    with pytest.raises(Refusal, match="UTF-8"):
        preview_change(Writes("a.txt", 'password = "***"\nport = 1\n'), path, Masker())
