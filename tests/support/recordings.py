"""Recordings that no agent had to make."""

from cosmos_notebook.recordings.recording import Recording


def recording(**fields):
    """A turn in words alone that rested on nothing, but for the given fields."""
    defaults = {
        "recorded": "2025-01-01T00:00:00",
        "agent": "pi",
        "question": "0123456789ab",
        "notebook": "sales.ipynb",
        "cell": "cell-1",
        "occurrence": 0,
        "place": "",
        "inputs": {},
        "history": "",
        "seen": None,
        "digest": "ba9876543210",
        "prompt": "How many?",
        "context": "",
        "context_images": [],
        "text": "Three.",
        "blocks": [],
        "messages": [],
        "model": None,
        "usage": {},
        "seconds": 0.0,
        "masked": [],
        "results": {},
        "acted": [],
        "unrepeatable": None,
        "bound": [],
        "mutated": [],
        "written": [],
    }
    assert fields.keys() <= Recording.model_fields.keys()
    return Recording.model_validate(defaults | fields)
