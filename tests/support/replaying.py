"""Runs a notebook's cells again in a warm kernel, and says what became of each turn."""

import itertools

from cosmos_notebook.testing import Reply
from cosmos_notebook.turns.turn import Mark


def recordings(kernel):
    return sorted((kernel.folder / ".auggie").glob("*.json"))


def from_the_top(kernel):
    """A new conversation and an empty namespace, as after a restart."""
    kernel.run(
        "from cosmos_notebook.magics.current import current_app\n"
        "current_app().reruns.forget()\n"
        "current_app().conversation()._rewound._variables.clear()\n"
        "%auggie new\n%reset -f\nfrom cosmos_notebook import auggie"
    )
    kernel.model.requests.clear()


def replays(kernel, source, cell="a", **options):
    asked = len(kernel.model.requests)
    done = kernel.run(source, cell, **options)
    assert ("replayed from" in done.text) == (len(kernel.model.requests) == asked)
    return "replayed from" in done.text


def fate(text):
    if "replayed from" not in text:
        return "asked"
    marks = [mark for mark in Mark if mark in text]
    return " and ".join(marks) or "replayed"


def run_all(kernel, cells, **options):
    """From the top. `cells` are sources by their ids. Returns each turn's text, by its id."""
    from_the_top(kernel)
    ran = {cell: kernel.attempt(source, cell, **options) for cell, source in cells.items()}
    turns = {cell: ran[cell] for cell, source in cells.items() if source.startswith("%%auggie")}
    assert all(each.status == "ok" for each in turns.values()), [t.error for t in turns.values()]
    return {cell: each.text for cell, each in turns.items()}


def never_the_same(steps):
    """A model that makes the calls listed for a prompt, and then says something new."""
    numbers = itertools.count()

    def script(request):
        planned = steps.get(request.prompt, [])
        if request.step < len(planned):
            return planned[request.step]
        return Reply(f"Wording {next(numbers)}.")

    return script
