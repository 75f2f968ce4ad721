"""Subcommands that get an agent and a model working."""

from __future__ import annotations

import getpass
import os
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from ...agent import install as managed
from ...agent.keys import KEY_VARIABLES, keys_file, save_key
from ...agent.node import find_node, fitting_releases, node_version
from ...agent.process import NO_MODEL
from ...agent.servers import Server, api_root, list_models
from ...display.reports import Report
from ...errors import CosmosError, SetupError, UsageError, suggest
from .call import Call


def install(call: Call) -> None:
    call.say(managed.install())
    call.notebook.prestart(call.seat)


def login(call: Call) -> None:
    if len(call.words) > 1 or len(call.text) > 40 or re.search(r"[a-z]\d|\d[a-z]|-.*-", call.text):
        raise UsageError(
            "Give only the provider, and type the key when asked. If you put a key on that line, "
            "it is in the notebook and in IPython's history: delete the cell, and replace the key."
        )
    typed = call.text or call.pick("Provider", list(KEY_VARIABLES))
    if not typed:
        return
    named = typed if re.fullmatch(r"[A-Z][A-Z0-9_]*_(KEY|TOKEN)", typed) else None
    if not (variable := KEY_VARIABLES.get(typed.lower(), named)):
        raise UsageError(
            f"That provider is not known.{suggest(typed, KEY_VARIABLES)} Give one of "
            f"{', '.join(KEY_VARIABLES)}, or the name of its key's variable."
        )
    key = _ask_for_key(call, f"Key for {typed}: ", f"Set {variable} in the environment.")
    save_key(variable, key)
    if key:
        os.environ.pop(variable, None)  # An older key there would win.
    call.notebook.prestart(call.seat)
    done = f"Saved the key in {keys_file()}, for you alone. `%auggie model` picks a model."
    call.say(done if key else f"Forgot the saved key for {typed}.")


def connect(call: Call) -> None:
    if not 1 <= len(call.words) <= 2:
        raise UsageError("Give the server's URL, as in `%auggie connect http://localhost:11434`.")
    url, flags, notebook = api_root(call.words[0]), call.flags, call.notebook
    key = (
        _ask_for_key(call, "The server's key: ", "Use the agent's models.json.")
        if flags.key
        else ""
    )
    models = tuple(call.words[1:]) or list_models(url, key)
    name = re.sub(r"\W+", "-", urlsplit(url).netloc).strip("-")
    server = Server(name, url, models, key, flags.context_window, flags.max_tokens, flags.images)
    notebook.servers[name] = server
    call.seat.model = notebook.settings.model = f"{name}/{models[0]}"
    notebook.prestart(call.seat)
    report = Report().table([f"Models at {url}"], [[f"{name}/{each}"] for each in models])
    call.show(report.say(f"The model is now {call.seat.model}. `%auggie model` picks another."))


def doctor(call: Call) -> None:
    notebook = call.notebook

    def node() -> str:
        fitting_releases(path := find_node())
        return f"{'.'.join(map(str, node_version(path)))} at {path}"

    def agent() -> str:
        running = call.agent()
        return f"process {running.process.pid}: {' '.join(running.launch.command)}"

    def model() -> str:
        if not (chosen := call.agent().model):
            raise SetupError(NO_MODEL)
        return chosen.full_name

    def bridge() -> str:
        if not call.agent().bridged:
            raise SetupError(
                "This agent cannot load it, so it has no approvals and no kernel tools. "
                "`%auggie logs` may say why. pi can: run `%auggie install`."
            )
        return "loaded: every tool call passes the gate"

    def dialogs() -> str:
        if not notebook.attended:
            raise SetupError("Nobody is here to answer. Set COSMOS_APPROVE=auto or read-only.")
        if notebook.settings.dialogs == "widgets" and notebook.pump and notebook.pump.works_here:
            return "widgets. If they do not respond: %config Auggie.dialogs = 'input'"
        return "input(), with streamed text"

    rows = [_check("Node", node), _check("Agent", agent)]
    if rows[-1][1] == "✓ ok":
        rows += [_check("Model", model), _check("Bridge", bridge)]
    call.show(Report().table(["Check", "Result", "Detail"], [*rows, _check("Dialogs", dialogs)]))


def _check(subject: str, check: Callable[[], str]) -> list[str]:
    try:
        return [subject, "✓ ok", check()]
    except CosmosError as error:
        return [subject, "✗ fix", str(error)]


def _ask_for_key(call: Call, label: str, otherwise: str) -> str:
    if not call.notebook.attended:
        raise UsageError(f"Nobody is here to type a key. {otherwise}")
    return getpass.getpass(label).strip()
