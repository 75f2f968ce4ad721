"""The agent's session files: read, watch, redact, cost and export."""

from .entries import Entry, Header, QueueState
from .reading import Problem, Session, parse_session, read_session
from .redaction import RedactionPolicy, redact
from .report import CostReport, cost_report
from .sink import SessionSink
from .spend import Spend, spend_of
from .watching import watch_session

__all__ = [
    "CostReport",
    "Entry",
    "Header",
    "Problem",
    "QueueState",
    "RedactionPolicy",
    "Session",
    "SessionSink",
    "Spend",
    "cost_report",
    "parse_session",
    "read_session",
    "redact",
    "spend_of",
    "watch_session",
]
