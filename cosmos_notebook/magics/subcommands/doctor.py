"""`%auggie doctor`. Each check returns what it found, or raises with the fix."""

from collections.abc import Callable
from dataclasses import dataclass

from ...agents.choice import describe_node
from ...agents.models import NO_MODEL
from ...agents.optional import LogsIn, OpensSessions
from ...display.reports import Report
from ...errors import CosmosError, SetupError, TurnFailed
from .declaring import subcommand
from .invocation import Invocation

_TO_OPEN = (
    "For unsaved cells and for edits, use JupyterLab 4 or Notebook 7, install this package where "
    "Jupyter itself runs too, and reload the page."
)
_SOURCES = {
    "page": "the open notebook, {name}: the agent can read and edit its cells",
    "file": "the saved file {name}, read only, as of its last save at {saved}. " + _TO_OPEN,
    "kernel": "only the cells that the kernel ran. For the saved file, set "
    "`%config Auggie.notebook = 'name.ipynb'`. " + _TO_OPEN,
}


@subcommand("Check Node, the agent, the model and its key, the bridge, dialogs and the notebook.")
def doctor(call: Invocation) -> None:
    agent = _finding_of("Agent", _check_agent, call)
    findings = [_finding_of("Node", lambda _: describe_node(), call), agent]
    if agent.ok:
        is_acp = isinstance(call.conversation.agent, OpensSessions)
        findings.append(_finding_of("Model", _check_model, call))
        if is_acp:
            findings.append(_finding_of("Our tools", _check_tools, call))
        else:
            findings.append(_finding_of("Bridge", _check_bridge, call))
    findings += [
        _finding_of("Dialogs", _check_dialogs, call),
        _finding_of("Notebook", _check_notebook, call),
    ]
    rows = [[each.subject, "✓ ok" if each.ok else "✗ fix", each.detail] for each in findings]
    call.show(Report().table(["Check", "Result", "Detail"], rows))


@dataclass(frozen=True)
class _Finding:
    subject: str
    ok: bool
    detail: str


def _finding_of(subject: str, check: Callable[[Invocation], str], call: Invocation) -> _Finding:
    """Run one check, and turn what it returns or raises into a row of the report."""
    try:
        return _Finding(subject, ok=True, detail=check(call))
    except CosmosError as error:
        return _Finding(subject, ok=False, detail=str(error))


def _check_agent(call: Invocation) -> str:
    running = call.describe_agent()
    return f"process {running.process_id}: {' '.join(running.command)}"


def _check_model(call: Invocation) -> str:
    """Check that there is a model. If we hold its key and may call it, check that it answers."""
    running = call.describe_agent()
    if not (model := running.abilities.model):
        raise running.model_problem or SetupError(NO_MODEL)
    agent = call.conversation.agent
    if not isinstance(agent, LogsIn):
        return f"{model.full_name}. It was not asked anything, and may still want a sign-in."
    model_and_key = f"{model.full_name}, with {agent.key_in_use()}"
    has_bridge = running.abilities.gated  # The trial request goes through our bridge extension.
    # The replay mode "only" forbids any call to a model.
    if not has_bridge or call.app.settings.replay_mode() == "only":
        return f"{model_and_key}. It was not asked anything."
    try:
        call.perform_aside(agent.ping, doing="Asking the model")
    except TurnFailed as failure:
        raise SetupError(f"{model_and_key}. {failure}") from None
    return f"{model_and_key}. It answers."


def _check_tools(call: Invocation) -> str:
    """Check that an ACP agent lists the tools that we serve to it."""
    agent = call.agent_that(OpensSessions, lacks="takes no tools by MCP")
    call.perform(agent.check_tools)
    return f"listed by the agent. {call.describe_agent().abilities.caveat}".strip()


def _check_bridge(call: Invocation) -> str:
    """Check that the agent has loaded the bridge, our extension that passes us its tool calls."""
    if not call.describe_agent().abilities.gated:
        raise SetupError(
            "This agent cannot load it, so it has no approvals and no kernel tools. "
            "`%auggie logs` may say why. pi can: run `%auggie install`."
        )
    return "loaded: every tool call is checked for approval"


def _check_dialogs(call: Invocation) -> str:
    """Check that someone can answer dialogs, and say how they are shown."""
    if not call.app.screen.attended:
        raise SetupError("Nobody is here to answer. Set COSMOS_APPROVE=auto or read-only.")
    if call.app.screen.has_widgets:
        return "widgets. If they do not respond: %config Auggie.dialogs = 'input'"
    return "input(), with streamed text"


def _check_notebook(call: Invocation) -> str:
    """Say where the cells are read from: the open page, the saved file or the kernel's log."""
    snapshot = call.app.document().look()
    return _SOURCES[snapshot.source].format(name=snapshot.name, saved=snapshot.saved)
