"""HTML as text, with a line for each row of a table."""

from functools import lru_cache
from html.parser import HTMLParser

MAX_HTML = 2_000_000  # Kept of an output, as in reading.js. Most of a styled table is markup.
MAX_READ = 900_000  # It lies within the first half, which every source has.
_MAX_TEXT = 20_000
_CHUNK = 20_000
_UNSEEN = {"script", "style", "template", "title"}
_BLOCKS = {"br", "caption", "dd", "div", "dt", "li", "p", "pre", "summary", "table", "tr"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self._unseen = False
        self._preformatted = False
        self._in_row = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unseen |= tag in _UNSEEN
        self._preformatted |= tag == "pre"
        if tag in ("td", "th"):
            self.text += " | " if self._in_row else ""
            self._in_row = True
        elif tag == "img":
            self.text += f"(A picture: {dict(attrs).get('alt') or 'no caption'}.)"
        else:
            self._break_at(tag)

    def handle_endtag(self, tag: str) -> None:
        self._unseen &= tag not in _UNSEEN
        self._preformatted &= tag != "pre"
        self._break_at(tag)

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.text += data if self._preformatted else data.replace("\n", " ")

    def _break_at(self, tag: str) -> None:
        self._in_row &= tag not in ("tr", "table")
        if tag in _BLOCKS:
            self.text += " " if self._in_row else "\n"


@lru_cache(maxsize=16)
def page_as_text(page: str) -> str:
    reader = _Reader()
    done = 0
    while done < min(len(page), MAX_READ) and len(reader.text) < _MAX_TEXT:
        try:
            reader.feed(page[done : done + _CHUNK])
        except AssertionError:  # How the parser refuses a malformed declaration.
            break
        done += _CHUNK
    is_whole = done >= len(page)
    if is_whole:
        reader.close()
    lines = (" ".join(line.split()) for line in reader.text.split("\n"))
    return "\n".join(filter(None, [*lines, "" if is_whole else "… cut …"]))
