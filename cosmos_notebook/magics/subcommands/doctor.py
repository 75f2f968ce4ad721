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
    agent = _run("Agent", _agent, call)
    findings = [_run("Node", lambda _: describe_node(), call), agent]
    if agent.ok:
        is_acp = isinstance(call.conversation.agent, OpensSessions)
        findings.append(_run("Model", _model, call))
        findings.append(
            _run("Our tools", _tools, call) if is_acp else _run("Bridge", _bridge, call)
        )
    findings += [_run("Dialogs", _dialogs, call), _run("Notebook", _notebook, call)]
    rows = [[each.subject, "✓ ok" if each.ok else "✗ fix", each.detail] for each in findings]
    call.show(Report().table(["Check", "Result", "Detail"], rows))


@dataclass(frozen=True)
class _Finding:
    subject: str
    ok: bool
    detail: str


def _run(subject: str, check: Callable[[Invocation], str], call: Invocation) -> _Finding:
    try:
        return _Finding(subject, True, check(call))
    except CosmosError as error:
        return _Finding(subject, False, str(error))


def _agent(call: Invocation) -> str:
    running = call.describe_agent()
    return f"process {running.process_id}: {' '.join(running.command)}"


def _model(call: Invocation) -> str:
    running = call.describe_agent()
    if not (model := running.abilities.model):
        raise running.model_problem or SetupError(NO_MODEL)
    agent = call.conversation.agent
    if not isinstance(agent, LogsIn):
        return f"{model.full_name}. It was not asked anything, and may still want a sign-in."
    found = f"{model.full_name}, with {agent.key_in_use()}"
    if not running.abilities.gated or call.app.settings.replay_mode() == "only":
        return f"{found}. It was not asked anything."
    try:
        call.aside(agent.ping, "Asking the model")
    except TurnFailed as failure:
        raise SetupError(f"{found}. {failure}") from None
    return f"{found}. It answers."


def _tools(call: Invocation) -> str:
    call.perform(call.agent_that(OpensSessions, "takes no tools by MCP").check_tools)
    return f"listed by the agent. {call.describe_agent().abilities.caveat}".strip()


def _bridge(call: Invocation) -> str:
    if not call.describe_agent().abilities.gated:
        raise SetupError(
            "This agent cannot load it, so it has no approvals and no kernel tools. "
            "`%auggie logs` may say why. pi can: run `%auggie install`."
        )
    return "loaded: every tool call passes the gate"


def _dialogs(call: Invocation) -> str:
    if not call.app.screen.attended:
        raise SetupError("Nobody is here to answer. Set COSMOS_APPROVE=auto or read-only.")
    if call.app.screen.has_widgets:
        return "widgets. If they do not respond: %config Auggie.dialogs = 'input'"
    return "input(), with streamed text"


def _notebook(call: Invocation) -> str:
    seen = call.app.document().look()
    return _SOURCES[seen.source].format(name=seen.name, saved=seen.saved)
