"""The history's running totals, against what its turns say."""

import random

import pytest

from cosmos_notebook.conversation.history import History
from cosmos_notebook.conversation.past_turn import PastTurn
from cosmos_notebook.recordings.judgement import tags_of
from cosmos_notebook.tools.workspace import Origin
from cosmos_notebook.turns.places import PANEL, is_in_panel
from cosmos_notebook.turns.transcript import Transcript

CELLS = ["a", "b", "c", "d", f"{PANEL}1"]


def change_at_random(history, chance, number, dropped, compactions):
    origin = Origin(chance.choice(CELLS), execution=number)
    match chance.choice(["add", "add", "add", "compact", "arrange", "rewind", "move", "redo"]):
        case "add":
            history.add(PastTurn(Transcript(messages=[number])), origin)
        case "compact" if history.turns:
            compactions[history.turns[-1]] = Transcript(messages=[-number])
            history.add_compaction(compactions[history.turns[-1]])
        case "arrange":
            positions = {cell: at for at, cell in enumerate(chance.sample(CELLS[:4], 4), 1)}
            history.arrange(positions, here=chance.choice([None, 2, 3]))
        case "rewind":
            dropped += history.rewind(origin, in_place=chance.random() < 0.5)
        case "move":
            moved = [chance.choice([each, each, origin, None]) for each in history.origins]
            dropped += history.relocate(moved)
        case "redo" if dropped:
            history.add(dropped.pop(), origin)


@pytest.mark.parametrize("seed", range(10))
def test_the_totals_follow_every_change(seed):
    chance = random.Random(seed)
    history = History()
    dropped = []
    compactions = {}
    for number in range(1, 200):
        change_at_random(history, chance, number, dropped, compactions)
        cells = {turn: history.origin_of(turn).cell for turn in history.turns}
        said = [each for turn in cells for each in (turn.transcript, compactions.get(turn))]
        assert history.transcripts == [each for each in said if each is not None]
        assert history.earlier == [t.as_earlier for t in cells if not is_in_panel(cells[t])]
        assert history.tags == tags_of(history.earlier)
        assert history.before(Origin()).cells == set(cells.values())
