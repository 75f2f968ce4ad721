"""Finds math as models write it, and leaves prices and shell variables alone."""

import re
from collections.abc import Iterator

from markdown_it.rules_inline import StateInline

from ..text import fence_after

_MATH = re.compile(
    r"""\\\((?P<round>[^`]{1,2000}?)\\\)
      | \\\[(?![\d, ]+\\\]|[A-Za-z]{2}[A-Za-z ]*\\\])(?P<square>[^`]{1,4000}?)\\\]  # Not \[1\].
      | \$\$(?P<double>(?:\\.|[^\\$`]){1,4000}+)\$\$
      | (?<![A-Za-z0-9\\$]) \$ (?![\s)\]},;:|]\s|[\s)]) (?P<single>(?:\\.|[^\\$`]){1,2000}+)
        (?<![\s(\[{]) (?: (?<![/:,\u2013\u2014-])\$(?!\d) | \$(?![A-Za-z0-9{(]) )""",
    re.VERBOSE | re.DOTALL,
)
_CODE_MATH_OR_DOLLAR = re.compile(
    rf"(?P<ticks>`++|~~~++) .*? (?P=ticks) | {_MATH.pattern} | (?P<dollar>\\?\$)", _MATH.flags
)
_BARE_PIPE = re.compile(r"(?<!\\)\|")


def inline_math(state: StateInline, silent: bool) -> bool:
    """A rule for markdown-it."""
    if state.src[state.pos] not in "$\\":
        return False
    if not (found := _MATH.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        inline = found.lastgroup in ("round", "single")
        token = state.push("math_inline" if inline else "math_inline_double", "math", 0)
        token.content = found[found.lastgroup or 0]
    state.pos = found.end()
    return True


def in_jupyters_markdown(text: str) -> str:
    """Jupyter takes any two dollar signs for math, and knows no other brackets."""

    def rewritten(found: re.Match[str]) -> str:
        if found["round"]:
            return f"${found['round'].strip()}$"
        if found["square"]:
            return f"$${found['square']}$$"
        return r"<span>\$</span>" if found["dollar"] and text.count("$") > 1 else found[0]

    return _CODE_MATH_OR_DOLLAR.sub(rewritten, text)


def with_math_kept_whole(text: str) -> str:
    """Blocks and table cells are split before math is found, so guard it against that."""
    return "\n".join(_guarded(text.split("\n"))) if "$" in text or "\\" in text else text


def _guarded(lines: list[str]) -> Iterator[str]:
    fence = ""
    in_math = False
    for line in lines:
        if not fence and line.strip() in ("\\[", "\\]", "$$"):
            in_math = not in_math if "$" in line else "[" in line
            if in_math:
                yield ""  # Or it would go on with the paragraph above.
            yield line.replace(line.strip(), "$$")
        elif not fence and line.lstrip().startswith("|"):
            yield _MATH.sub(_with_pipes_escaped, line)
        else:
            yield line
        fence = fence_after(line, fence)


def _with_pipes_escaped(found: re.Match[str]) -> str:
    tex = found[found.lastgroup or 0]
    spans_cells = tex.endswith("|") and tex.count("|") % 2
    return found[0] if spans_cells else _BARE_PIPE.sub(r"\\|", found[0])
