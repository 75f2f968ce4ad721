"""Lets the example notebooks run for someone who has no model yet."""

from collections.abc import Callable, Mapping, Sequence

from ..agents.servers import ServedModel, Server
from .exchanges import ModelRequest, Reply
from .scripted_model import ScriptedModel

Script = Mapping[str, Sequence[Reply] | Callable[[ModelRequest], Reply]]
_HOW_TO_CONNECT = """For a real model, run one of these in a cell:

    %auggie login anthropic    (or another provider)
    %auggie connect http://localhost:11434"""
_model: ScriptedModel | None = None


def use_scripted_model_if_needed(script: Script) -> None:
    """Stand in with scripted words for as long as the agent has no model of its own.

    A prompt that holds one of `script`'s keys gets that key's replies, one for each request.
    """
    from ..app.app import EXAMPLE_PROVIDER
    from ..magics.current import current_app

    global _model
    _model = _model or ScriptedModel()
    _model.script = lambda request: _look_up(script, request)
    app = current_app()
    example = ServedModel("example", 200_000, images=True)
    app.stand_in = Server(EXAMPLE_PROVIDER, _model.url, (example,))
    if app.on_stand_in():
        print("No model is configured, so the model's words here are scripted.")
        print(f"The agent, its tools and the dialogs are real.\n{_HOW_TO_CONNECT}")
    else:
        print("A model is configured, so this notebook uses it.")


def _look_up(script: Script, request: ModelRequest) -> Reply:
    for key, replies in script.items():
        if key in request.prompt:
            if callable(replies):
                return replies(request)
            if any(result.startswith("Denied") for result in request.tool_results):
                return Reply("You said no, so I changed nothing.")
            return replies[request.step] if request.step < len(replies) else Reply("Done.")
    return Reply(f"I am a script, and know only this notebook's own prompts. {_HOW_TO_CONNECT}")
