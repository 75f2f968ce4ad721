"""Stand-ins for tests and examples: a fake wire, and a scripted model for the real agent."""

from .examples import use_scripted_model_if_needed
from .exchanges import ModelRequest, Reply
from .fake_transport import FakeTransport
from .scripted_model import ScriptedModel

__all__ = [
    "FakeTransport",
    "ModelRequest",
    "Reply",
    "ScriptedModel",
    "use_scripted_model_if_needed",
]
