"""A conversation with the agent that a notebook uses."""

from ..agent.session import AgentSession
from ..conversation.conversation import Conversation

Chat = Conversation[AgentSession]
