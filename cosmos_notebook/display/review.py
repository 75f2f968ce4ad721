"""The calls of one dialog, as the user reviews them: one diff for each cell, and runs in a line."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..text import count, reveal_hidden
from ..tools.previews import diff
from ..turns.dialogs import Preview
from . import markup

_LONG = 20


@dataclass
class Part:
    """Previews that are allowed or left out together, by their places in the dialog."""

    previews: dict[int, Preview] = field(default_factory=dict)

    @property
    def heading(self) -> str:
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
        previews = list(self.previews.values())
        first = previews[0]
        changes = [each.change for each in previews if each.change]
        if first.runs_cells and not (is_alone and first.text):
            return markup.folded(markup.muted("The code"), "".join(map(_run_html, previews)))
        text = diff(changes[0].before, changes[-1].after) if len(changes) > 1 else first.text
        parts = [markup.code(reveal_hidden(text), first.language)]
        if is_alone and (lines := text.count("\n") + 1) > _LONG:
            parts.insert(0, markup.line(f"{lines:,} lines: scroll to see them all."))
        runs = [each for each in previews if "python" in each.rights and (each.more or changes[1:])]
        if runs:
            parts.append(
                markup.folded(markup.muted("All that runs"), "".join(map(_run_html, runs)))
            )
        parts += map(markup.line, dict.fromkeys(each.message for each in previews if each.message))
        return "".join(parts)


def parts_of(previews: Sequence[Preview]) -> list[Part]:
    parts: dict[object, Part] = {}
    key: object = None
    for at, preview in enumerate(previews):
        follows_a_run = at > 0 and previews[at - 1].runs_cells
        if not (preview.runs_cells and follows_a_run):
            key = preview.target if preview.change and preview.target else at
        parts.setdefault(key, Part()).previews[at] = preview
    return list(parts.values())


def _run_html(preview: Preview) -> str:
    code = preview.change.after if preview.change else preview.more or preview.text
    return markup.line(reveal_hidden(preview.title)) + markup.code(reveal_hidden(code), "python")
