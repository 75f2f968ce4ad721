"""The `python` tool, with what a call of it means for the notebook's cells."""

from dataclasses import dataclass, replace
from typing import Any

from ...document.flow import names_in
from ...document.staleness import TurnStaleness
from ...kernel.tools import Kernel, KernelTools
from ...text import some_of
from ...tools.effects import TurnEffects
from ...tools.tool import OnProgress, Outcome
from ...tools.workspace import Workspace


@dataclass
class PythonInANotebook:
    """One turn's `python` tool. The main thread runs it."""

    kernel: Kernel
    tools: KernelTools
    staleness: TurnStaleness
    workspace: Workspace
    is_live: bool = False  # False in a replay, which leaves nothing stale and tells no model.

    def run(self, given: dict[str, Any], effects: TurnEffects, progress: OnProgress) -> Outcome:
        """Run the code in `given`, the call's arguments.

        In a live turn, the result also tells the model which cells are now stale, and which need a
        variable that only this code sets. A replay compares results without those notes.
        """
        code = str(given.get("code", ""))
        before = self.kernel.variables.as_dict()
        outcome = self.tools.run(code, effects, progress)
        after = self.kernel.variables.as_dict()
        rebound = {name for name in before | after if before.get(name) is not after.get(name)}
        self.kernel.made_by_python |= rebound
        if not self.is_live:
            return outcome
        mutated = names_in(code).changes  # What the code appears to change in place.
        self.staleness.variables_changed(rebound | mutated, effects)
        # For each variable that a cell reads before any cell sets it, the first such reader.
        needed = self.workspace.first_to_need(rebound)
        notes = [self.staleness.news()]
        listed = some_of(sorted(f"{cell} needs {name}" for name, cell in needed.items()))
        if listed:
            notes.append(f"No cell makes what this did, and {listed}. Put it in a cell.")
        text = "\n".join(filter(None, [outcome.text, *notes]))
        # `steady` is the text that a replay compares, so it is fixed without the notes.
        return replace(outcome, text=text, steady=outcome.steady_text)
