"""The calls of one dialog, as the user reviews them: one diff for each cell, and runs in a line."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..text import count, reveal_hidden
from ..tools.previews import diff
from ..turns.dialogs import Preview
from . import markup

_LINES_IN_SIGHT = 20


@dataclass
class Part:
    """Previews that are allowed or left out together."""

    previews: dict[int, Preview] = field(default_factory=dict)  # By their places in the dialog.

    @property
    def heading(self) -> str:
        """The line that names the part: the cell that it changes, its runs, or its one call."""
        first, *rest = self.previews.values()
        if first.change:
            runs = any("python" in each.rights for each in self.previews.values())
            heading = reveal_hidden(first.change.heading)
            if any("delete_cell" in each.rights for each in self.previews.values()):
                return f"{heading} (deleted)"
            return f"{heading} (then run)" if runs else heading
        if rest:
            return f"Then {count(len(self.previews), 'run')} of cells in your kernel"
        return reveal_hidden(first.title)

    def html(self, *, is_alone: bool) -> str:
        """Show the part's diff or code, what it runs, and its cautions.

        Runs of cells are folded away, unless the part `is_alone` in its dialog and has a text.
        """
        previews = list(self.previews.values())
        first = previews[0]
        if first.runs_cells and not (is_alone and first.text):
            return _folded_runs("The code", previews)
        changes = [each.change for each in previews if each.change]
        is_merged = len(changes) > 1  # Several edits of one cell are shown as one diff.
        text = diff(changes[0].before, changes[-1].after) if is_merged else first.text
        sections = []
        lines = text.count("\n") + 1
        if is_alone and lines > _LINES_IN_SIGHT:
            sections.append(markup.line(f"{lines:,} lines: scroll to see them all."))
        sections.append(markup.code(reveal_hidden(text), first.language))
        # The diff may not show all the code that runs.
        runs = [each for each in previews if "python" in each.rights and (each.more or is_merged)]
        if runs:
            sections.append(_folded_runs("All that runs", runs))
        cautions = dict.fromkeys(each.message for each in previews if each.message)
        sections += map(markup.line, cautions)
        return "".join(sections)


def parts_of(previews: Sequence[Preview]) -> list[Part]:
    """Group the previews: all changes to one cell are a part, and so are cell runs in a row.

    Any other preview is a part by itself.
    """
    parts: dict[object, Part] = {}
    key: object = None
    for at, preview in enumerate(previews):
        follows_a_run = at > 0 and previews[at - 1].runs_cells
        if not (preview.runs_cells and follows_a_run):  # Otherwise it keeps the last one's key.
            key = preview.target if preview.change and preview.target else at
        parts.setdefault(key, Part()).previews[at] = preview
    return list(parts.values())


def _folded_runs(label: str, previews: Sequence[Preview]) -> str:
    return markup.folded(markup.muted(label), "".join(map(_run_html, previews)))


def _run_html(preview: Preview) -> str:
    code = preview.change.after if preview.change else preview.more or preview.text
    return markup.line(reveal_hidden(preview.title)) + markup.code(reveal_hidden(code), "python")
