"""A tool call in a few words."""

import json

from ..client.turn import ToolCall
from ..text import one_line

_MAIN_ARGUMENTS = ("command", "code", "source", "pattern", "path", "name", "variable")


def call_subject(call: ToolCall) -> str:
    main = next((call.arguments[key] for key in _MAIN_ARGUMENTS if key in call.arguments), None)
    main = call.code or main
    if isinstance(main, str):
        return one_line(main.strip().replace("\n", " ↵ "), 80)
    if call.name in ("read_cells", "delete_cell", "run_cell"):
        return one_line(call.output.removeprefix("--- ").partition("\n")[0], 80)
    shown = call.arguments["value"] if call.arguments.keys() == {"value"} else call.arguments
    return one_line(json.dumps(shown, ensure_ascii=False), 80) if call.arguments else ""
