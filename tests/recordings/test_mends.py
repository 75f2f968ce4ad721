"""Which differences are put down to later turns."""

import pytest

from cosmos_notebook.recordings.mends import LaterWork, Mend, Mends
from cosmos_notebook.tools.workspace import CellEdit, Difference
from tests.support.recordings import recording

MENDED = Difference("mended", cell=CellEdit("broken", "mended", "1~1~1/0~0~0"))
BELOW = Difference("output below", cell=CellEdit("below", "below", "2~2~2/0~0~0"), derived=True)
ABOVE = Difference("output above", cell=CellEdit("top", "top", "2~2~2/0~0~0"), derived=True)
VARIABLE = Difference("variable", derived=True, values={"df": "as mended"})
NEW_DATA = Difference("new data", derived=True, values={"df": "another"})
RESULT = Difference("result", False, derived=True, is_a_result=True)
FILE = Difference("file")
GONE = Difference("gone", False, cell=CellEdit("scratch", ""))
MEND = Mend("2", CellEdit("broken", "mended", "1~1~1/0~0~0"))

CASES = {
    "a mend and what follows": ([MEND], [MENDED, BELOW, VARIABLE, RESULT], []),
    "new data in a variable": ([MEND], [MENDED, NEW_DATA, RESULT], ["new data", "result"]),
    "a result from outside": ([MEND], [MENDED, RESULT], ["result"]),
    "a mend before the turn": ([Mend("0", MEND.edit)], [MENDED], ["mended"]),
    "two mends": (
        [Mend("2", CellEdit("broken", "half")), Mend("3", CellEdit("half", "mended"))],
        [MENDED],
        [],
    ),
    "an edit of the user's first": (
        [Mend("2", CellEdit("theirs", "mended"))],
        [MENDED],
        ["mended"],
    ),
    "an edit of the user's since": ([Mend("2", CellEdit("broken", "half"))], [MENDED], ["mended"]),
    "new data in the mended cell": (
        [Mend("2", CellEdit("broken", "mended", "9~9~9/0~0~0"))],
        [MENDED, VARIABLE],
        ["mended", "variable"],
    ),
    "new data above it": ([MEND], [MENDED, ABOVE, VARIABLE], ["output above", "variable"]),
    "a file too": ([MEND], [MENDED, FILE, VARIABLE], ["file", "variable"]),
    "a deletion": ([Mend("2", CellEdit("scratch", ""))], [GONE, VARIABLE], []),
    "a mend below the turn": ([Mend("2", CellEdit("x", "y"))], [VARIABLE], ["variable"]),
}


@pytest.mark.parametrize(("mends", "differences", "left"), CASES.values(), ids=CASES)
def test_only_what_a_later_turn_explains_is_excused(mends, differences, left):
    work = [LaterWork(each.when, [each.edit], {"df": "as mended"}) for each in mends]
    judged = Mends(work, recording(recorded="1"), ["top", "mended", "below"]).excused(differences)
    assert [each.what for each in judged if not each.excuse] == left
