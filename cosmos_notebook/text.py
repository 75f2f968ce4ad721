"""Small operations on plain text that several layers share."""

import html
import re
from collections.abc import Iterable

_ANSI = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)|[@-_])")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_HIDDEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff]")
_FENCE = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,}+|\$\$(?=\s*$))")
_HEX = r"\b0x[0-9a-fA-F]{6,16}\b"
_HEX_NUMBER = re.compile(_HEX)
# Such a number may be a result. It is an address if a repr says so, or if it looks like Linux's.
_ADDRESS = re.compile(
    rf"(?:(?<=\bat )|(?<=\baddress=)|(?<=\baddress: )|(?<=@)){_HEX}|{_HEX}(?=>)"
    r"|\b0x[5-7][0-9a-f]{11}\b"
)
# Each way in which we tell a model that it was not sent the whole of a text.
CUT_MARKER = re.compile(
    r"(?:…|\.\.\.) (?:[\d,]+ characters cut|cut|cut to fit|cut from [\d,]+ characters) (?:…|\.\.\.)"
)
# MathJax can link, style, load packages and define macros. Any other command is mere notation.
ACTIVE_TEX = re.compile(
    r"\\(?=(?:href|url|style|class|cssId|data|require|unicode|bbox|mmlToken|[gex]?def|let|csname"
    r"|(?:re)?new[a-z]*|Declare[A-Za-z]*|[a-z]*[cC]olor[a-z]*|toggle|[a-z]*tip|setOptions"
    r"|[rl]lap|math[rlc]lap|rule|Rule|[mh]?kern|[mh]skip|[mh]space|Space|raise|lower"
    r"|move(?:left|right)|smash|includegraphics|input|include)(?![A-Za-z]))"
)
_ACTIVE_MARKDOWN = re.compile(
    r"(?<=<)(?=[A-Za-z/!?])|(?<=!)(?=\[)|(?<=\])(?=\((?!https?://))|(?<=\])(?=:(?! ?https?://))"
)
_LOCAL_LINK = re.compile(r"!?\[[^\[\]<>`\\]*\]\((?!//)[\w./#%+=?,-]+\)")
_KEPT_IN_MARKDOWN = re.compile(rf"(`[^`]+`|{_LOCAL_LINK.pattern})")
_MAY_LOAD = re.compile(
    r"!\[|url\s*\(|@import"
    r"|<(?:img|image|video|audio|source|track|i?frame|object|embed|link|style|script|svg|input)\b",
    re.IGNORECASE,
)


def cut_middle(text: str, limit: int) -> str:
    """Keep both ends of a long text, and say how much lay between."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return join_cut(text[:half], len(text) - 2 * half, text[-half:])


def join_cut(head: str, dropped: int, tail: str) -> str:
    return f"{head}\n… {dropped:,} characters cut …\n{tail}"


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no UTF-8 consumer accepts."""
    return text.encode(errors="replace").decode()


def without_controls(text: str) -> str:
    """Drop colour codes, and whatever else could steer a terminal."""
    return well_formed(_CONTROLS.sub("", _ANSI.sub("", text)))


def neutralised(text: str) -> str:
    """Markdown with its tags, images and odd links broken up, even in code: parsers differ."""
    return ACTIVE_TEX.sub(r"\\ ", _ACTIVE_MARKDOWN.sub(" ", without_controls(text)))


def harmless_markdown(text: str) -> str:
    """For a cell. It keeps its code and its local links, and loads nothing from afar."""
    lines = []
    fence = ""
    for line in without_controls(text).split("\n"):
        pieces = ["", line] if fence else _KEPT_IN_MARKDOWN.split(line)
        kept = (
            neutralised(each) if at % 2 == 0 else _unloading(each) for at, each in enumerate(pieces)
        )
        lines.append("".join(kept))
        fence = fence_after(line, fence)
    return "\n".join(lines)


def _unloading(code: str) -> str:
    """Another parser might not take it for code."""
    return code if _LOCAL_LINK.fullmatch(code) or not _MAY_LOAD.search(code) else neutralised(code)


def reveal_hidden(text: str) -> str:
    """Spell out characters that could make code look like something else."""
    return well_formed(_HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text))


def without_addresses(text: str) -> str:
    """Blank out memory addresses, which differ from one run to the next."""
    return _ADDRESS.sub("0x…", text)


def without_hex_numbers(text: str) -> str:
    """Blank out all that could be a memory address."""
    return _HEX_NUMBER.sub("0x…", text)


def html_as_text(page: str) -> str:
    """The words of a page, without its tags, scripts and styles."""
    import nh3

    return html.unescape(nh3.clean(page, tags=set())).strip()


def fence_after(line: str, fence: str, *, math: bool = False) -> str:
    """The Markdown fence that is open after a line, given the one that was open before it."""
    marker = _FENCE.match(line)
    if not marker or (marker[1] == "$$" and not math):
        return fence
    closes = marker[1].startswith(fence) and line.strip() == marker[1]
    return ("" if closes else fence) if fence else marker[1]


def fenced(source: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    return f"{fence}{language}\n{source}\n{fence}"


def some_of(names: Iterable[str], most: int = 5) -> str:
    listed = list(dict.fromkeys(names))
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def dollars(amount: float | None) -> str:
    if amount is None:
        return "cost unknown"
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"
