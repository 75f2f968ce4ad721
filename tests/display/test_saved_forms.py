import io
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cosmos_notebook import Image, Turn
from cosmos_notebook.display.blocks import saved_forms
from cosmos_notebook.display.chunks import Chunker
from cosmos_notebook.display.markdown import to_html
from cosmos_notebook.display.pieces import Pieces
from cosmos_notebook.display.reports import Report
from cosmos_notebook.display.terminal import TextView
from cosmos_notebook.masking.known import Masker
from cosmos_notebook.turns.turn import Mark, Notice, Proposal, Text, ToolCall
from tests.support.hostile import hostile_text
from tests.support.kernel import visible

HOSTILE = hostile_text("http://127.0.0.1:1")


class Inert(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "style", "iframe", "link", "svg", "object", "form")
        for name, value in attributes:
            assert not name.startswith("on")
            assert name != "src" or value.startswith("data:image/png;")
            assert name != "href" or value.startswith("http")
            assert name != "style" or "url(" not in value


def everywhere(text):
    call = ToolCall(text, text, {"path": text}, "denied", text, [Image(text)], [text], text, text)
    blocks = [Text(text), Text(text, "thinking"), call, Notice(text), Proposal(text)]
    return Turn(text, blocks=blocks, model=text, panels={"a": text}, context=text, error=text)


@settings(max_examples=50)
@given(st.lists(st.sampled_from([*HOSTILE.split(), *"\n`$<>![]() ", "\n\n", HOSTILE])).map("".join))
def test_text_stays_text_in_every_form(text):
    forms = saved_forms(turn := everywhere(text), show_error=True)
    report = Report().say(text).code(text).table([text], [[text]])
    converted = MarkdownIt("commonmark").render(forms["text/markdown"])
    for page in (forms["text/html"], converted, *Pieces().of(turn), *report.html):
        Inert().feed(page)
    assert "\n\n" not in forms["text/html"]
    assert "\x1b" not in "".join(forms.values())


def test_markdown_has_tables_code_and_math_but_prices_are_not_math():
    page = to_html("|a|\n|-|\n|1|\n\n```python\nimport x\n```\n\n$x^2$ costs $5 or $6")
    assert 'text-align:left">1</td>' in page
    assert re.search(r'color:#\w+">import<', page)
    assert r"\(x^2\)</span> costs $5 or $6" in page


@pytest.mark.parametrize(
    ("text", "maths"),
    [
        (r"So \(x_1\) and \(y_2\).", [r"\(x_1\)", r"\(y_2\)"]),
        (r"\[ a*b*c \]", [r"\[ a*b*c \]"]),
        ("It is\n\\[\na\n- b\n\\]\nthen.", [r"\[ a - b \]"]),
        (r"Pay $p = \$5$ now", [r"\(p = \$5\)"]),
        ("|p|n|\n|-|-|\n|$P(A\\|B)$|$|x|$|", [r"\(P(A|B)\)", r"\(|x|\)"]),
        ("$5\u2013$10, or $5-$10", []),
        ("Revenue ($) and cost ($)", []),
        ("$5; see `$HOME`", []),
        ("US$5, CA$6 and $1.2M/$3M", []),
        ("$5/month or US$ 50/year", []),
        ("cost in $K, margin in k$", []),
        ("in $M or k$, from $5 in NZ$", []),
        ("$n log n$, $P(A or B)$, $2 dx dy$", [r"\(n log n\)", r"\(P(A or B)\)", r"\(2 dx dy\)"]),
        (r"So \begin{cases}a*b*c\end{cases}.", [r"\[\begin{cases}a*b*c\end{cases}\]"]),
        (
            "So\n\\begin{align*}\na\n\n- b\n\\end{align*}\nok",
            [r"\[ \begin{align*} a - b \end{align*} \]"],
        ),
        ("$$\n\\begin{align}a\\end{align}\n$$", [r"\[ \begin{align}a\end{align} \]"]),
        ("```\n\\begin{align}a\\end{align}\n```", []),
        (r"\begin{itemize}a\end{itemize}", []),
        (r"As \[1\] says", []),
    ],
)
def test_math_is_found_as_models_write_it(text, maths):
    found = re.findall('tex2jax_process">(.*?)</span>', to_html(text), re.DOTALL)
    assert [" ".join(each.split()) for each in found] == maths


def test_a_table_cell_can_break_its_line_and_our_own_words_have_no_backticks():
    assert "one<br>\ntwo" in to_html("|a|\n|-|\n|one<br>two|")
    assert "&lt;br&gt;" in to_html("`<br>`")
    page = "".join(Report().say("Run `this`.").table(["a"], [["or `that`"]]).html)
    assert ("`" in page, page.count("<code"), page.count("text-align:left")) == (False, 2, 2)


@pytest.mark.parametrize(
    "text",
    [
        "A paragraph of words.\n\n" * 900,
        "word " * 4000,
        "```python\n" + "x = 1\n\n" * 3000 + "```\n",
        "|a|b|\n|-|-|\n" + "|one|two|\n" * 2000,
    ],
    ids=["prose", "one line", "code", "table"],
)
def test_a_long_answer_freezes_in_chunks_that_show_the_same_words(text):
    chunker = Chunker()
    tails = [chunker.advance(text[:end]) for end in range(0, len(text) + 97, 97)]
    assert max(map(len, tails)) < 6000
    words = " ".join(visible(to_html(chunk)) for chunk in [*chunker.frozen, tails[-1]]).split()
    whole = visible(to_html(text)).split()
    assert [w for w in words if w not in "ab"] == [w for w in whole if w not in "ab"]


@pytest.mark.parametrize("gone_quiet", [False, True])
def test_a_terminal_mentions_silence_whatever_the_activity_is_called(gone_quiet):
    stream = io.StringIO()
    turn = Turn(activity="Working" if gone_quiet else "silent", gone_quiet=gone_quiet)
    TextView(stream, Masker(), attended=False).close(turn)
    assert ("Still waiting." in stream.getvalue()) == gone_quiet


@pytest.mark.parametrize("mark", [None, Mark.OUT_OF_DATE])
def test_only_what_is_out_of_date_is_coloured_as_a_diff(mark):
    notice = Notice("Note", detail="It changed.\n@@ -1 +1 @@\n-old\n+new", mark=mark)
    page = saved_forms(Turn(blocks=[notice]))["text/html"]
    assert (">+new</span>" in page) == bool(mark)
