"""The one agent process of a conversation, started in the background and replaced when stale.

A launch is the command, folder and environment of a process. The bridge is our extension inside pi.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Literal

from ...errors import AgentExited, SetupError, UsageError
from ...protocol.events import Event
from ...threads import settle, spawn
from ..interface import AgentCommand, Description
from ..profile import Profile
from .launch import Launch
from .models import info_of
from .process import AgentProcess, start_failure


class AgentSupervisor:
    """Keeps one process that fits the profile. Any thread may ask for it.

    Starts run one at a time, each on a thread of its own. A start carries `closings`, the number of
    times that `close` had been called when it was asked for. If that number has grown, it gives up.
    """

    def __init__(self, listener: Callable[[AgentProcess, Event], None]) -> None:
        self.agent: AgentProcess | None = None
        self.bridge_problem = ""  # The error with which the agent refused the bridge, for the log.
        self._listener = listener
        self._flags: list[str] = []  # The flags for model and thinking that the process has.
        # The launch, model and level of thinking that the process was made ready for.
        self._ready_for: tuple[Launch, str, str] | None = None
        self._changing = threading.Lock()
        self._closings = 0

    @property
    def ready(self) -> AgentProcess | None:
        """The process, if it is alive and has finished starting."""
        agent = self.agent
        return agent if agent and agent.alive and self._ready_for else None

    @property
    def starting(self) -> bool:
        return self._changing.locked()

    def describe(self) -> Description:
        agent = self.agent
        if not agent:
            return Description("starting" if self.starting else "not running")
        return Description(
            state=self._state(),
            process_id=agent.process.pid,
            command=agent.launch.command,
            abilities=agent.abilities,
            model_problem=None if agent.model else agent.model_problem,
            models=[info_of(model) for model in agent.models],
            commands=[
                AgentCommand(command.name, command.source or "", command.description or "")
                for command in agent.slash_commands
            ],
            log="\n".join(filter(None, [self.bridge_problem, agent.process.stderr])),
        )

    def _state(self) -> Literal["not running", "starting", "running"]:
        if self.ready:
            return "running"
        return "starting" if self.starting else "not running"

    def start(self, profile: Profile) -> Future[AgentProcess]:
        """Return the future of a process for this profile, which is the present one if that fits.

        Raises SetupError where there is no agent to run.
        """
        launch = Launch.of(profile)
        future: Future[AgentProcess] = Future()
        closings = self._closings

        def change() -> None:
            try:
                with self._changing:
                    settle(future, self._provide(launch, profile.model, profile.thinking, closings))
            except Exception as error:
                settle(future, error)

        agent = self.ready
        fits = self._ready_for == (launch, profile.model, profile.thinking)
        if agent and fits and not self.starting:
            settle(future, agent)
        else:
            spawn(change, name="start")
        return future

    def close(self) -> None:
        """End the process, and any start that is under way."""
        self._closings += 1
        self._ready_for = None
        if self.agent:
            self.agent.close()

    def _provide(self, launch: Launch, model: str, thinking: str, closings: int) -> AgentProcess:
        """Return a process that runs with this launch, model and thinking, restarting as needed.

        Only a running pi can list its models, so one may be started to choose a model and another
        to use it.
        """
        agent = self.ready
        is_unchanged = self._ready_for == (launch, model, thinking)
        # Only a pi that was started without `--model` shows which model is its default.
        needs_default_again = not model and "--model" in self._flags
        if agent is None or agent.launch != launch or needs_default_again:
            # The last flags still hold if the same choices are wanted, as after a crash.
            first_flags = self._flags if is_unchanged else []
            agent = self._launch(launch, first_flags, closings)
        flags = self._choose_flags(agent, model, thinking)
        if flags != self._flags:
            agent = self._launch(launch, flags, closings)
        self._ready_for = (launch, model, thinking)
        return agent

    def _choose_flags(self, agent: AgentProcess, model: str, thinking: str) -> list[str]:
        """Set `agent.model`, and return the flags that make pi use it with this thinking.

        An empty `model` asks for the default. We use flags since pi 0.74.2 would save a `set_model`
        in the user's own settings. If no model fits, `agent.model_problem` says why, and the
        process's present flags are returned.
        """
        flags = ["--thinking", agent.nearest_thinking(thinking)] if thinking else []
        try:
            chosen = agent.choose_model(model)
        except (SetupError, UsageError) as problem:
            agent.model = None
            agent.model_problem = problem
            return self._flags
        running = agent.model.full_name if agent.model else None
        is_pis_default = "--model" not in self._flags and running == chosen.full_name
        if not is_pis_default:
            flags += ["--provider", chosen.provider, "--model", chosen.id]
        agent.model = chosen
        return flags

    def _launch(self, launch: Launch, flags: list[str], closings: int) -> AgentProcess:
        """Start a new process with the bridge, or without it if the agent will not load it."""
        self._ready_for = None
        self._flags = flags
        self.bridge_problem = ""
        try:
            bridged = self._run_bridged(launch, flags, closings)
            return bridged or self._run(launch, flags, closings, with_bridge=False)
        except AgentExited as error:
            raise start_failure(error) from None

    def _run_bridged(self, launch: Launch, flags: list[str], closings: int) -> AgentProcess | None:
        """Start a process with the bridge. Returns None if it refuses the bridge, or ignores it."""
        try:
            agent = self._run(launch, flags, closings, with_bridge=True)
        except AgentExited as error:
            if error.exit_code is None or error.exit_code < 0:
                raise  # We closed it or a signal killed it, so it has not refused the bridge.
            self.bridge_problem = str(error)
            return None
        return agent if agent.bridged else None

    def _run(
        self, launch: Launch, flags: list[str], closings: int, *, with_bridge: bool
    ) -> AgentProcess:
        """Replace the process with a new one that is ready.

        Raises AgentExited if `close` intervenes.
        """
        if self.agent:
            self.agent.close()
        agent = AgentProcess(
            launch, flags, lambda event: self._listener(agent, event), with_bridge=with_bridge
        )
        self.agent = agent
        try:
            if closings == self._closings:
                agent.get_ready()
            if closings != self._closings:  # `close` was called before or during `get_ready`.
                raise AgentExited(exit_code=None)
        except BaseException:
            agent.close()
            raise
        return agent
