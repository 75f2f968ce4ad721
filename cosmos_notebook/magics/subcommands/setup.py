"""Subcommands that get an agent and a model working."""

import getpass
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple

from ...agents.choice import AGENT_NAMES, install_agent, known_agents
from ...agents.discovery import discover
from ...agents.keys import KEY_VARIABLES, keys_file, provider_for, save_login
from ...agents.naming import acp_choice, speaks_acp
from ...agents.optional import LogsIn
from ...agents.servers import Server, api_root
from ...app.app import App
from ...display.reports import Report
from ...errors import SetupError, UsageError, suggest
from .declaring import Flag, subcommand
from .invocation import Invocation

KEY_IN_THE_CELL = (
    "If you put a key on that line, it is in the notebook and in IPython's history: delete the "
    "cell, and replace the key."
)
_ENOUGH_FOR_AN_AGENT = 16_384  # Tokens of context.
_YES_OR_NO = {True: "yes", False: "no"}


@subcommand("Choose the agent, or with no name list them.", words="NAME", free_text=True)
def agent(call: Invocation) -> None:
    app = call.app
    if not call.text:
        call.show(_agents_table(app.settings.agent))
        return
    named = _checked_agent(call.text)
    advice = ""
    # `acp_choice` is empty for pi, however pi is started.
    is_another_agent = acp_choice(named) != acp_choice(app.settings.agent)
    if is_another_agent:  # Each has its own models.
        if app.settings.model or any(each.model for each in app.every_conversation):
            advice += " It starts on its own default model: `%auggie model` chooses another."
        _clear_model_choices(app)
    app.settings.agent = named
    missing = [each.name for each in known_agents() if not each.is_installed]
    if named in missing:
        advice += f" It is not installed yet: run `%auggie install {named}`."
    call.say(f"The agent is now {named}.{advice}")


def _clear_model_choices(app: App) -> None:
    """Forget the model and thinking level of the settings, and of every conversation."""
    app.settings.model = ""
    app.settings.thinking = ""
    for conversation in app.every_conversation:
        conversation.model = ""
        conversation.thinking = ""


def _checked_agent(typed: str) -> str:
    """Return a known agent's name in lower case, or a command line as it was typed."""
    if typed.lower() in AGENT_NAMES:
        return typed.lower()
    has_arguments = " " in typed
    if has_arguments or speaks_acp(typed) or shutil.which(typed):
        return typed
    raise UsageError(f"There is no agent or command {typed!r}.{suggest(typed, AGENT_NAMES)}")


def _agents_table(setting: str) -> Report:
    """Tabulate what each known agent can do. `setting` is the value of `Auggie.agent`."""
    rows = []
    for known in known_agents():
        name, *facts = astuple(known)  # Its fields are in the order of the columns.
        rows.append([name, *(_YES_OR_NO[fact] for fact in facts)])
    heads = ["Agent", "Installed", "Asks first", "Guards secret files", "Cost", "Steering"]
    report = Report().table([*heads, "Compact, resume, plain map"], rows)
    chosen = setting or os.environ.get("COSMOS_AGENT") or "the default"
    return report.say(
        f"In use: {chosen}. `%auggie agent NAME` chooses, and `%auggie install NAME` installs."
    )


@subcommand(
    "Install an agent at a tested version, under COSMOS_HOME. Default: the chosen one.",
    words="NAME",
)
def install(call: Invocation) -> None:
    chosen = acp_choice(call.app.settings.agent)  # Empty for pi. It may be a command line.
    default = chosen if chosen in AGENT_NAMES else "pi"
    call.say(install_agent(call.text.lower() or default))
    call.app.prestart(call.conversation)


@subcommand(
    "Ask for a provider's key, without echo, save it and use it. An empty key forgets it.",
    words="PROVIDER",
    sets_up_a_model=True,
)
def login(call: Invocation) -> None:
    logs_in = call.agent_that(LogsIn, lacks="signs in by itself, and takes no key from us")
    with suppress(SetupError):  # A key can be saved before there is an agent.
        call.describe_agent()  # This starts the agent, which has no providers until then.
    providers = logs_in.providers() or list(KEY_VARIABLES)
    typed = call.text or call.pick("Provider", providers)
    if not typed:
        return
    name, variable = _provider_and_variable(typed, providers)
    key = _ask_for_key(
        call, f"Key for {name}: ", if_unattended=f"Set {variable} in the environment."
    )
    save_login(name, key)
    if not key:
        call.say(f"Forgot the saved key for {name}.")
        return
    done = f"Saved the key in {keys_file()}, for you alone."
    # Drop any choice of another provider's model, so that the new key gets used. A key that was
    # given by its variable may be for none of `providers`, and then the choices stand.
    for chooser in (call.conversation, call.app.settings):
        if name in providers and not chooser.model.startswith(f"{name}/"):
            chooser.model = ""
    with suppress(SetupError):
        if model := call.describe_agent().abilities.model:
            done += f" The model is now {model.full_name}. `%auggie model` picks another."
    call.say(done)


def _provider_and_variable(typed: str, providers: Sequence[str]) -> tuple[str, str]:
    """Return a provider's name and its key's environment variable, given either of the two.

    For a provider whose variable we do not know, the words "its key" stand for the variable.
    """
    is_variable = re.fullmatch(r"[A-Z][A-Z0-9_]*_(KEY|TOKEN)", typed)
    if is_variable:
        name = provider_for(typed)  # An unknown variable is its own provider's name.
        return name, KEY_VARIABLES.get(name, name)
    name = typed.lower()
    if name not in providers:  # What was typed may be a key: never repeat it.
        hint = suggest(name, providers) or " `%auggie login` alone lists them."
        raise UsageError(f"Give only a provider that the agent knows.{hint} {KEY_IN_THE_CELL}")
    return name, KEY_VARIABLES.get(name, "its key")


def _refuse_a_typed_key(line: str) -> None:
    """Raise if --key is given a value. It may be followed by a flag or by the server's URL.

    This runs before the parser, which would quote the key or take it for another argument.
    """
    if re.search(r"--key(?:=|\s+(?!-|\S+://|localhost\b)\S)", line):
        raise UsageError(f"--key takes no value: type the key when asked. {KEY_IN_THE_CELL}")


@subcommand(
    "Use an OpenAI-compatible server, such as Ollama, in this kernel.",
    words="URL [MODEL]",
    flags=[
        Flag("--key", "Ask for the server's key."),
        Flag("--context-window", "In tokens, if the server does not say.", value="N", type=int),
        Flag("--max-tokens", "The longest answer.", value="N", type=int, default=4096),
        Flag("--images", "The models can see images."),
    ],
    check_line=_refuse_a_typed_key,
    may_open=True,
    sets_up_a_model=True,
)
def connect(call: Invocation) -> None:
    if not 1 <= len(call.words) <= 2:
        raise UsageError("Give the server's URL, as in `%auggie connect http://localhost:11434`.")
    call.agent_that(
        LogsIn, lacks="has its own providers. For a server of yours, run `%auggie agent pi`"
    )
    url = api_root(call.words[0])
    wanted_model = call.words[1] if len(call.words) == 2 else ""
    flags = call.flags
    app = call.app
    if any(size is not None and size < 1 for size in (flags.context_window, flags.max_tokens)):
        raise UsageError("--context-window and --max-tokens take a number of tokens above 0.")
    key = ""
    if flags.key:
        key = _ask_for_key(call, "The server's key: ", if_unattended="Use the agent's models.json.")
    in_use = app.profile(call.conversation).model  # It is kept if no model is named.
    discovered = call.perform_aside(
        lambda _: discover(url, key, wanted_model, in_use=in_use),
        doing="Asking the server, which may load a model",
    )
    server = discovered.with_overrides(flags.context_window, flags.images, flags.max_tokens)
    app.servers[server.name] = server
    model_name = f"{server.name}/{server.models[0].id}"  # `discover` puts its choice first.
    call.conversation.model = model_name
    app.settings.model = model_name
    app.prestart(call.conversation)
    call.show(_server_report(server, url, model_name))


def _server_report(server: Server, url: str, model_name: str) -> Report:
    """List a server's models. Warn if the first, which is now in use, has too small a context."""
    models = server.models
    rows = [[m.id, f"{m.window:,}", _YES_OR_NO[m.tools], _YES_OR_NO[m.images]] for m in models]
    report = Report().table([f"Models at {url}", "Context", "Tools", "Images"], rows)
    report.say(f"The model is now {model_name}. `%auggie model` picks another.")
    if models[0].window < _ENOUGH_FOR_AN_AGENT:
        report.say(
            f"A context of {models[0].window:,} tokens is too small for an agent, so earlier turns "
            f"will be left out. {server.more_context} and connect again, or ask plain questions "
            "with `--tools none`."
        )
    return report


def _ask_for_key(call: Invocation, label: str, *, if_unattended: str) -> str:
    """Read a key without echo. With nobody there, raise with the advice in `if_unattended`."""
    if not call.app.screen.attended:
        raise UsageError(f"Nobody is here to type a key. {if_unattended}")
    return getpass.getpass(label).strip()
