"""Finds math as models write it, and leaves prices and shell variables alone."""

import re
from collections.abc import Iterator

from markdown_it.rules_inline import StateInline

from ..text import fence_after

_DISPLAYS = r"(?:equation|align|alignat|flalign|gather|multline|eqnarray)\*?"
_PARTS = r"aligned|gathered|split|cases|array|[pbBvV]?matrix"
# Each group holds the TeX of one notation: `environment` \begin…\end, `round` \(…\),
# `square` \[…\], `double` $$…$$ and `single` $…$. A match's `lastgroup` tells which it was.
_MATH = re.compile(
    rf"(?P<environment>\\begin\{{(?P<name>{_DISPLAYS}|{_PARTS})\}}"
    r"""[^`]{1,4000}?\\end\{(?P=name)\})
      | \\\((?P<round>[^`]{1,2000}?)\\\)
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
_PLAIN_DOLLAR = r"<span>\$</span>"
_OPENS_DISPLAY = re.compile(rf" {{0,3}}\\begin(\{{{_DISPLAYS}\}})")
_LONGEST_DISPLAY = 100  # In lines.
_SIGN_OF_TEX = re.compile(r"[\\^_={}<>]")
_ARGUMENTS = re.compile(r"\([^()]*\)")
_WORD = r"(?!(?:sin|cos|tan|log|ln|exp|min|max|mod|det|d[a-z])\b)[A-Za-z]{2,}+"
_PROSE = re.compile(
    rf"""\b{_WORD}[,;.]?\s+{_WORD}
       | \s(?:and|or|to|vs\.?|per)\s
       | ^\d .* (?: \s{_WORD}\s | \b(?:US|CA|AU|NZ|HK)$ )""",
    re.VERBOSE | re.DOTALL,
)


def _is_prose(found: re.Match[str]) -> bool:
    """Tell whether a match of $…$ is really two signs of currency, with words between them."""
    between = found["single"]
    if not between or _SIGN_OF_TEX.search(between):
        return False
    return bool(_PROSE.search(_ARGUMENTS.sub("()", between)))


def inline_math(state: StateInline, silent: bool) -> bool:
    """Parse math at the present position, as an inline rule for markdown-it.

    Returns whether there is any. With `silent`, markdown-it only asks, and wants no token.
    """
    if state.src[state.pos] not in "$\\":
        return False
    found = _MATH.match(state.src, state.pos, state.posMax)
    if not found or _is_prose(found):
        return False
    if not silent:
        inline = found.lastgroup in ("round", "single")
        token = state.push("math_inline" if inline else "math_inline_double", "math", 0)
        token.content = found[found.lastgroup or 0]
    state.pos = found.end()
    return True


def in_jupyters_markdown(text: str) -> str:
    """Rewrite text for a Markdown cell: math goes between dollars, and other dollars are escaped.

    Jupyter takes any two dollar signs for math, and knows no other brackets. Code is left alone.
    """

    def rewritten(found: re.Match[str]) -> str:
        if found["round"]:
            return f"${found['round'].strip()}$"
        if found["square"]:
            return f"$${found['square']}$$"
        if _is_prose(found):
            return found[0].replace("$", _PLAIN_DOLLAR)
        return _PLAIN_DOLLAR if found["dollar"] and text.count("$") > 1 else found[0]

    return _CODE_MATH_OR_DOLLAR.sub(rewritten, text)


def with_math_kept_whole(text: str) -> str:
    """Rewrite Markdown so that its math survives parsing.

    The parser splits blocks and table cells before it looks for math, and could cut a formula.
    """
    return "\n".join(_guarded(text.split("\n"))) if "$" in text or "\\" in text else text


def _guarded(lines: list[str]) -> Iterator[str]:
    """Yield the lines, with display math as `$$` blocks and the pipes in a table's math escaped."""
    fence = ""  # That of the code block which is open, if one is.
    in_math = False
    display_end = -1  # The last line of an environment that has been yielded whole.
    for at, line in enumerate(lines):
        if at <= display_end:
            continue
        display = [] if fence or in_math else _bare_display(lines, at)
        if display:
            indent = line[: line.index("\\")]
            dollars = indent + "$$"
            yield from ["", dollars, *filter(str.strip, display), dollars]
            display_end = at + len(display) - 1
        elif not fence and line.strip() in ("\\[", "\\]", "$$"):
            delimiter = line.strip()
            in_math = delimiter == "\\[" or (delimiter == "$$" and not in_math)
            if in_math:
                yield ""  # Or it would go on with the paragraph above.
            yield line.replace(delimiter, "$$")
        elif not fence and line.lstrip().startswith("|"):
            yield _MATH.sub(_with_pipes_escaped, line)
        else:
            yield line
        fence = fence_after(line, fence)


def _bare_display(lines: list[str], start: int) -> list[str]:
    """Return the lines of a TeX environment that begins at `start` with no dollars around it.

    The list is empty if there is none, or if more text follows it on its last line.
    """
    if opening := _OPENS_DISPLAY.match(lines[start]):
        for at, line in enumerate(lines[start : start + _LONGEST_DISPLAY], start):
            _, closing, rest = line.partition(f"\\end{opening[1]}")
            if closing:
                return [] if rest.strip() else lines[start : at + 1]
    return []


def _with_pipes_escaped(found: re.Match[str]) -> str:
    """Escape the pipes in math on a table's row, unless the match is not math but spans cells."""
    tex = found[found.lastgroup or 0]
    spans_cells = tex.endswith("|") and tex.count("|") % 2 == 1
    return found[0] if spans_cells or _is_prose(found) else _BARE_PIPE.sub(r"\\|", found[0])
