"""The settings, as in `%config Auggie.approve = "auto"`."""

from typing import Any

from traitlets import Bool, CaselessStrEnum, Float, Int, TraitError, Unicode
from traitlets.config import Config, Configurable

from ..modes import APPROVE_MODES, REPLAY_MODES, TOOL_SETS, checked_mode, mode_from_environment


class Auggie(Configurable):
    """A flag beats a setting, which beats the environment."""

    agent = Unicode(help="An agent's name, or a command line for it. Default: COSMOS_AGENT.")
    cwd = Unicode(help="The agent's working folder. Default: the kernel's.")
    model = Unicode(help="The model for conversations that have chosen none. Default: the agent's.")
    thinking = Unicode(help="The thinking level for conversations that have chosen none.")
    approve = CaselessStrEnum(
        APPROVE_MODES,
        None,
        allow_none=True,
        help="What tool calls need: ask, auto or read-only. Default: COSMOS_APPROVE, else ask.",
    )
    replay = CaselessStrEnum(
        REPLAY_MODES,
        None,
        allow_none=True,
        help="Replay and record: auto, strict, off or only. Default: COSMOS_REPLAY, else auto.",
    )
    tools = CaselessStrEnum(
        TOOL_SETS, "all", help="What the model is offered: all, kernel or none."
    )
    max_cost = Float(
        None, min=0, allow_none=True, help="Stop any turn, or whole map, that passes these dollars."
    )
    context = Bool(True, help="Send the notebook's cells, their outputs and the variables' names.")
    context_budget = Int(8000, min=1000, help="The most characters of that for one turn.")
    notebook = Unicode(help="The notebook's file, for a front end that does not give its path.")
    offer_fix = Bool(True, help='Offer "Fix with Auggie" under a cell that has failed.')
    dialogs = CaselessStrEnum(
        ("widgets", "input"), "widgets", help="Use input to stream text and ask through input()."
    )
    trust_folder = Bool(
        False, help="Use the extensions, skills and shell settings in the folder's .pi."
    )
    silence_limit = Float(600, min=10, help="Fail a turn whose provider is silent so many seconds.")
    max_idle_agents = Int(4, min=1, help="Close the oldest idle agent processes past this number.")

    def approve_mode(self, flag: str | None) -> str:
        """Return the approval mode: from `flag`, else the setting, else the environment."""
        chosen = flag or self.approve
        if chosen:
            return checked_mode(chosen, APPROVE_MODES, "approve")
        return mode_from_environment("COSMOS_APPROVE", APPROVE_MODES)

    def replay_mode(self) -> str:
        """Return the replay mode. The setting beats the environment, unless that says "only"."""
        from_environment = mode_from_environment("COSMOS_REPLAY", REPLAY_MODES)
        if from_environment == "only":
            return from_environment
        return self.replay or from_environment


for _trait in Auggie.class_own_traits().values():
    _trait.tag(config=True)


def settings_of(shell: Any) -> Auggie:
    """Make the settings from the shell's configuration, dropping any invalid value.

    `%config` keeps a value that it has refused, and that must not stop us from loading.
    """
    given = shell.config.Auggie
    for name, value in list(given.items()):
        try:
            Auggie(config=Config({"Auggie": {name: value}}))
        except TraitError as error:
            del given[name]
            print(f"Ignored Auggie.{name}. {error}")
    return Auggie(parent=shell)
