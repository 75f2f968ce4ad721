"""`%%auggie`."""

import keyword
from typing import Any

from ..app.app import App
from ..app.asking import take_turn
from ..app.flags import cell_parser, leading_flags, split
from ..app.questions import Flags
from ..errors import UsageError
from ..kernel.references import evaluate
from ..turns.places import is_in_panel


def run_cell(app: App, line: str, prompt: str) -> Any:
    """Take the turn of a `%%auggie` cell, whose flags are `line` and whose body is `prompt`.

    Returns the answer only if it has `--as`, and neither `-o` nor `--bg`. Else returns None.
    """
    if _is_from_panel(app) and not line.strip():  # There, flags are typed before the prompt.
        line, prompt = leading_flags(prompt)
    given = cell_parser().read(split(line))
    variable = given.output
    namespace = app.shell.user_ns
    if variable is not None and (not variable.isidentifier() or keyword.iskeyword(variable)):
        raise UsageError(f"-o needs a variable's name, and {variable!r} is not one.")
    answer_type = None
    if given.returns:
        answer_type = evaluate(given.returns, namespace, f"--as {given.returns}")
    flags = Flags(
        returns=answer_type,
        output=variable,
        images=given.image,
        model=given.model,
        thinking=given.thinking,
        approve=given.approve,
        tools=given.tools,
        max_cost=given.max_cost,
        fresh=given.fresh,
        rerun=given.rerun,
        append=given.append,
        background=given.bg,
        binds=bool(variable or given.returns),
        line=line.strip(),
    )
    answer = take_turn(app, app.conversation(given.session), prompt, flags)
    if variable and flags.background:
        namespace[variable] = answer  # A Handle. In the foreground, the turn binds its own answer.
    is_the_cells_value = given.returns and not variable and not flags.background
    return answer if is_the_cells_value else None


def _is_from_panel(app: App) -> bool:
    """Whether the running cell is really a message from the side panel."""
    place = app.screen.place
    if not place:
        return False
    _, cell_id = place
    return is_in_panel(cell_id)
