"""The conformance vectors, and how one is played."""

import json
from pathlib import Path

from cosmos_notebook import Turn
from cosmos_notebook.errors import CommandRefused

FOLDER = Path(__file__).parents[1] / "vectors"


def load_vectors():
    paths = sorted(FOLDER.glob("*/*.json"))
    return {f"{path.parent.name}/{path.stem}": json.loads(path.read_bytes()) for path in paths}


def agent_records():
    steps = (step for vector in load_vectors().values() for step in vector["steps"])
    return [step["agent"] for step in steps if "agent" in step]


def perform(client, call):
    """Make one of a vector's calls, and return what it gives as JSON."""
    method, *arguments = call
    try:
        result = getattr(client, method)(*arguments, timeout=20)
    except CommandRefused as refusal:
        return {"refused": refusal.reason}
    if isinstance(result, Turn):
        calls = [[each.name, each.status, each.output] for each in result.tool_calls]
        return {"status": result.status, "text": result.text, "calls": calls, "cost": result.cost}
    return result and {"data": result.to_wire().get("data")}
