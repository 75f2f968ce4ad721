"""HTML as text, with a line for each row of a table."""

from functools import lru_cache
from html.parser import HTMLParser
from io import StringIO

MAX_HTML = 2_000_000  # Kept of an output, as in reading.js. Most of a styled table is markup.
# How much is read. It is under half of MAX_HTML, so it is there even if the middle was cut out.
MAX_READ = 900_000
_MAX_TEXT = 20_000
_CHUNK = 20_000
_UNSEEN = {"script", "style", "template", "title"}
_BLOCKS = {"br", "caption", "dd", "div", "dt", "li", "p", "pre", "summary", "table", "tr"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}


class _Reader(HTMLParser):
    """Gathers the visible text of HTML in `text`, with " | " between the cells of a row."""

    def __init__(self) -> None:
        super().__init__()
        self.text = StringIO()
        self._in_unseen_element = False
        self._preformatted = False
        self._in_row = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._in_unseen_element = True
        if tag == "pre":
            self._preformatted = True
        if tag in ("td", "th"):
            self.text.write(" | " if self._in_row else "")
            self._in_row = True
        elif tag == "img":
            self.text.write(f"(A picture: {dict(attrs).get('alt') or 'no caption'}.)")
        else:
            self._break_at(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in _UNSEEN:
            self._in_unseen_element = False
        if tag == "pre":
            self._preformatted = False
        self._break_at(tag)

    def handle_data(self, data: str) -> None:
        if not self._in_unseen_element:
            self.text.write(data if self._preformatted else data.replace("\n", " "))

    def _break_at(self, tag: str) -> None:
        """Start a new line at a block's tag. Inside a table's row, a space does instead."""
        if tag in ("tr", "table"):
            self._in_row = False
        if tag in _BLOCKS:
            self.text.write(" " if self._in_row else "\n")


@lru_cache(maxsize=16)
def page_as_text(page: str, *, in_full: bool = False) -> str:
    """Return the visible text of some HTML. If only its start was read, it ends in "… cut …"."""
    reader = _Reader()
    position = 0
    while position < len(page):
        has_read_enough = position >= MAX_READ or reader.text.tell() >= _MAX_TEXT
        if has_read_enough and not in_full:
            break
        try:
            reader.feed(page[position : position + _CHUNK])
        except AssertionError:  # How the parser refuses a malformed declaration.
            break
        position += _CHUNK
    is_whole = position >= len(page)
    if is_whole:
        reader.close()
    lines = (" ".join(line.split()) for line in reader.text.getvalue().split("\n"))
    return "\n".join(filter(None, [*lines, "" if is_whole else "… cut …"]))
