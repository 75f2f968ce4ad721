"""Stand-ins for tests and examples: a fake wire, and a scripted model for the real agent."""

from .examples import use_scripted_model_if_needed
from .fake_transport import FakeTransport
from .scripted_model import ModelRequest, Reply, ScriptedModel

__all__ = [
    "FakeTransport",
    "ModelRequest",
    "Reply",
    "ScriptedModel",
    "use_scripted_model_if_needed",
]
