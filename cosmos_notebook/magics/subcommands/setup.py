"""Subcommands that get an agent and a model working."""

import getpass
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...agent import install as managed
from ...agent.discovery import discover
from ...agent.keys import KEY_VARIABLES, keys_file, provider_for, save_login
from ...agent.node import find_node, fitting_releases, node_version
from ...agent.servers import api_root
from ...display.reports import Report
from ...errors import CosmosError, SetupError, UsageError, suggest
from .call import Call

KEY_IN_THE_CELL = (
    "If you put a key on that line, it is in the notebook and in IPython's history: delete the "
    "cell, and replace the key."
)
_ENOUGH_FOR_AN_AGENT = 16_384
_PING_SECONDS = 120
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


def install(call: Call) -> None:
    call.say(managed.install())
    call.notebook.prestart(call.conversation)


def login(call: Call) -> None:
    providers = list(KEY_VARIABLES)
    with suppress(SetupError):  # A key can be saved before there is an agent.
        agent = call.agent()
        providers = sorted({*agent.providers} - {s.name for s in agent.launch.servers}) or providers
    typed = call.text or call.pick("Provider", providers)
    if not typed:
        return
    is_variable = re.fullmatch(r"[A-Z][A-Z0-9_]*_(KEY|TOKEN)", typed)
    name = provider_for(typed) if is_variable else typed.lower()
    if not is_variable and name not in providers:  # What was typed may be a key: never repeat it.
        hint = suggest(name, providers) or " `%auggie login` alone lists them."
        raise UsageError(f"Give only a provider that the agent knows.{hint} {KEY_IN_THE_CELL}")
    variable = KEY_VARIABLES.get(name, name if is_variable else "its key")
    key = _ask_for_key(call, f"Key for {name}: ", f"Set {variable} in the environment.")
    save_login(name, key)
    if not key:
        call.say(f"Forgot the saved key for {name}.")
        return
    done = f"Saved the key in {keys_file()}, for you alone."
    for holder in (call.conversation, call.notebook.settings):
        if name in providers and not holder.model.startswith(f"{name}/"):
            holder.model = ""
    with suppress(SetupError):
        if model := call.agent().model:
            done += f" The model is now {model.full_name}. `%auggie model` picks another."
    call.say(done)


def connect(call: Call) -> None:
    if not 1 <= len(call.words) <= 2:
        raise UsageError("Give the server's URL, as in `%auggie connect http://localhost:11434`.")
    url = api_root(call.words[0])
    flags = call.flags
    notebook = call.notebook
    if any(size is not None and size < 1 for size in (flags.context_window, flags.max_tokens)):
        raise UsageError("--context-window and --max-tokens take a number of tokens above 0.")
    otherwise = "Use the agent's models.json."
    key = _ask_for_key(call, "The server's key: ", otherwise) if flags.key else ""
    server = call.aside(
        lambda _: discover(url, key, "".join(call.words[1:])),
        "Asking the server, which may load a model",
    )
    models = [
        replace(
            each, window=flags.context_window or each.window, images=flags.images or each.images
        )
        for each in server.models
    ]
    notebook.servers[server.name] = replace(server, models=(*models,), max_tokens=flags.max_tokens)
    call.conversation.model = notebook.settings.model = f"{server.name}/{models[0].id}"
    notebook.prestart(call.conversation)
    words = {True: "yes", False: "no"}
    rows = [[m.id, f"{m.window:,}", words[m.tools], words[m.images]] for m in models]
    report = Report().table([f"Models at {url}", "Context", "Tools", "Images"], rows)
    report.say(f"The model is now {call.conversation.model}. `%auggie model` picks another.")
    if models[0].window < _ENOUGH_FOR_AN_AGENT:
        report.say(
            f"A context of {models[0].window:,} tokens is too small for an agent, so earlier turns "
            f"will be left out. {server.more_context} and connect again, or ask plain questions "
            "with `--tools none`."
        )
    call.show(report)


def doctor(call: Call) -> None:
    notebook = call.notebook

    def node() -> str:
        fitting_releases(path := find_node())
        return f"{'.'.join(map(str, node_version(path)))} at {path}"

    def agent() -> str:
        running = call.agent()
        return f"process {running.process.pid}: {' '.join(running.launch.command)}"

    def model() -> str:
        running = call.agent()
        if not running.model:
            raise running.model_problem
        found = f"{running.model.full_name}, with {running.key_in_use()}"
        if not running.bridged or notebook.settings.replay_mode() == "only":
            return f"{found}. It was not asked anything."
        ping = running.ping(_PING_SECONDS)
        reply = call.aside(lambda job: job.wait(ping, _PING_SECONDS + 5), "Asking the model")
        if error := reply.get("errorMessage"):
            raise SetupError(f"{found}. {running.explain(error).sentence}")
        return f"{found}. It answers."

    def bridge() -> str:
        if not call.agent().bridged:
            raise SetupError(
                "This agent cannot load it, so it has no approvals and no kernel tools. "
                "`%auggie logs` may say why. pi can: run `%auggie install`."
            )
        return "loaded: every tool call passes the gate"

    def dialogs() -> str:
        if not notebook.screen.attended:
            raise SetupError("Nobody is here to answer. Set COSMOS_APPROVE=auto or read-only.")
        if notebook.screen.has_widgets:
            return "widgets. If they do not respond: %config Auggie.dialogs = 'input'"
        return "input(), with streamed text"

    def cells() -> str:
        seen = notebook.document().look()
        return _SOURCES[seen.source].format(name=seen.name, saved=seen.saved)

    rows = [_check("Node", node), _check("Agent", agent)]
    if rows[-1][1] == "✓ ok":
        rows += [_check("Model", model), _check("Bridge", bridge)]
    call.show(
        Report().table(
            ["Check", "Result", "Detail"],
            [*rows, _check("Dialogs", dialogs), _check("Notebook", cells)],
        )
    )


def _check(subject: str, check: Callable[[], str]) -> list[str]:
    try:
        return [subject, "✓ ok", check()]
    except CosmosError as error:
        return [subject, "✗ fix", str(error)]


def _ask_for_key(call: Call, label: str, otherwise: str) -> str:
    if not call.notebook.screen.attended:
        raise UsageError(f"Nobody is here to type a key. {otherwise}")
    return getpass.getpass(label).strip()
