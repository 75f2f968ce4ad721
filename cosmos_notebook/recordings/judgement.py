"""Whether a recording still holds: its inputs, against what they are now."""

from collections.abc import Callable, Set

from ..tools.effects import ABSENT
from .recording import Recording


def changed_inputs(
    recording: Recording, shown: Set[str], now: Callable[[str], str], rewound: Set[str], only: bool
) -> list[str]:
    """`shown` are the inputs that this run has from the start. `rewound` are the variables that
    set-aside turns have left. With `only`, there is no asking again.
    """
    changed = []
    for key in sorted(recording.inputs.keys() | shown):
        kind, _, name = key.partition(" ")
        then = recording.inputs.get(key, ABSENT)
        if kind == "file" and recording.unrepeatable and only:
            continue  # Its own commands may have made or changed the file.
        remade = kind == "variable" and name in rewound and name in recording.bound
        if not (remade and then == ABSENT) and then != now(key):
            changed.append(key)
    return changed
