"""Before a question is answered, makes the conversation's history agree with the notebook."""

from dataclasses import dataclass

from ..text import count
from ..tools.workspace import Workspace
from .history import History
from .past_turn import PastTurn
from .question import Question
from .rewound import RewoundEffects


@dataclass(frozen=True)
class Placed:
    departed: list[PastTurn]  # The turns whose cells have left the notebook.
    footnotes: list[str]  # They tell the user what was forgotten.


def place(
    question: Question, workspace: Workspace, history: History, rewound: RewoundEffects
) -> Placed:
    """Forget the turns whose cells are gone, and put the rest in the order of the page.

    If the asking cell has asked before, its turns are set aside too, unless the question is to
    `append` to them. So are the later turns, unless the rerun is `in_place`.
    """
    origin = question.origin
    footnotes = []

    present_origins = workspace.locate(history.origins)  # None where the cell is gone.
    departed = history.relocate(present_origins)
    if departed:
        footnotes.append(f"Forgot {count(len(departed), 'turn')} that left the notebook.")

    positions = workspace.positions()
    # The history also notes which turns are below `here`. With None, it counts none as below.
    history.arrange(positions, here=None if question.append else positions.get(origin.cell))

    set_aside = []
    of_this_cell = history.turns_of(origin.cell) if origin.cell else []
    if of_this_cell and not question.append:
        set_aside = history.rewind(origin, in_place=question.rerun.in_place)
        of_later_cells = len(set_aside) - len(of_this_cell)
        if of_later_cells > 0:
            footnotes.append(f"Set aside {count(of_later_cells, 'later turn')}.")

    # What the forgotten turns did to variables and files stays, so the user is told of it.
    already_undone = question.rerun.taken_back.names  # Variables that the rerun has reset.
    footnotes += rewound.note_set_aside([*departed, *set_aside], taken_back=already_undone)
    return Placed(departed, footnotes)
