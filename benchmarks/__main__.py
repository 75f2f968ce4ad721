"""python -m benchmarks [SUBJECT...] prints the table."""

import sys
from importlib import import_module

from tests.support.world import forget_the_users_keys

SUBJECTS = ["client", "cell", "streaming", "endurance", "kernel", "sessions", "pool"]
SUBJECTS += ["notebook", "panel", "acp", "undo", "tables", "refusals", "check"]

forget_the_users_keys()
print("| Measure | Result | Target | |\n|---|---|---|---|")
for subject in sys.argv[1:] or SUBJECTS:
    for row in import_module(f"benchmarks.{subject}").measure():
        print(row, flush=True)
