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
    place = app.screen.place
    if place and is_in_panel(place[1]) and not line.strip():
        line, prompt = leading_flags(prompt)
    given = cell_parser().read(split(line))
    name = given.output
    namespace = app.shell.user_ns
    if name is not None and (not name.isidentifier() or keyword.iskeyword(name)):
        raise UsageError(f"-o needs a variable's name, and {name!r} is not one.")
    flags = Flags(
        returns=evaluate(given.returns, namespace, f"--as {given.returns}")
        if given.returns
        else None,
        output=name,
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
        binds=bool(name or given.returns),
        line=line.strip(),
    )
    answer = take_turn(app, app.conversation(given.session), prompt, flags)
    if name and flags.background:
        namespace[name] = answer
    is_the_cells_value = given.returns and not name and not flags.background
    return answer if is_the_cells_value else None
