"""The one agent process of a conversation, started in the background and replaced when stale."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from ...errors import AgentExited, SetupError, UsageError
from ...protocol.events import Event
from ...threads import settle, spawn
from ..interface import AgentCommand, Description
from ..profile import Profile
from .launch import Launch
from .models import info_of
from .process import AgentProcess, start_failure


class AgentSupervisor:
    """Any thread may ask. One start at a time changes it, on a thread of its own."""

    def __init__(self, listener: Callable[[AgentProcess, Event], None]) -> None:
        self.agent: AgentProcess | None = None
        self.bridge_problem = ""
        self._listener = listener
        self._flags: list[str] = []
        self._ready_for: tuple[Launch, str, str] | None = None
        self._changing = threading.Lock()
        self._closings = 0

    @property
    def ready(self) -> AgentProcess | None:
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
            "running" if self.ready else "starting" if self.starting else "not running",
            agent.process.pid,
            agent.launch.command,
            agent.abilities,
            None if agent.model else agent.model_problem,
            [info_of(each) for each in agent.models],
            [
                AgentCommand(c.name, c.source or "", c.description or "")
                for c in agent.slash_commands
            ],
            "\n".join(filter(None, [self.bridge_problem, agent.process.stderr])),
        )

    def start(self, profile: Profile) -> Future[AgentProcess]:
        """The agent for this profile. Raises SetupError where there is none to run."""
        wanted = (Launch.of(profile), profile.model, profile.thinking)
        future: Future[AgentProcess] = Future()
        closings = self._closings

        def change() -> None:
            try:
                with self._changing:
                    settle(future, self._provide(*wanted, closings))
            except Exception as error:
                settle(future, error)

        agent = self.ready
        if agent and self._ready_for == wanted and not self.starting:
            settle(future, agent)
        else:
            spawn(change, "start")
        return future

    def close(self) -> None:
        """End the process, and any start that is under way."""
        self._closings += 1
        self._ready_for = None
        if self.agent:
            self.agent.close()

    def _provide(self, launch: Launch, model: str, thinking: str, closings: int) -> AgentProcess:
        agent = self.ready
        same = self._ready_for == (launch, model, thinking)
        if agent is None or agent.launch != launch or (not model and "--model" in self._flags):
            agent = self._launch(launch, self._flags if same else [], closings)
        # Flags, not set_model: pi 0.74.2 would save that in the user's own settings.
        flags = ["--thinking", agent.nearest_thinking(thinking)] if thinking else []
        try:
            chosen = agent.choose_model(model)
        except (SetupError, UsageError) as problem:
            agent.model = None
            agent.model_problem = problem
            flags = self._flags
        else:
            running = agent.model and agent.model.full_name
            if "--model" in self._flags or running != chosen.full_name:
                flags += ["--provider", chosen.provider, "--model", chosen.id]
            agent.model = chosen
        if flags != self._flags:
            agent = self._launch(launch, flags, closings)
        self._ready_for = (launch, model, thinking)
        return agent

    def _launch(self, launch: Launch, flags: list[str], closings: int) -> AgentProcess:
        self._ready_for = None
        self._flags = flags
        self.bridge_problem = ""
        try:
            return self._run_bridged(launch, flags, closings) or self._run(
                launch, flags, closings, with_bridge=False
            )
        except AgentExited as error:
            raise start_failure(error) from None

    def _run_bridged(self, launch: Launch, flags: list[str], closings: int) -> AgentProcess | None:
        """None for an agent that refuses the bridge, or passes over it."""
        try:
            agent = self._run(launch, flags, closings, with_bridge=True)
        except AgentExited as error:
            if error.exit_code is None or error.exit_code < 0:
                raise  # It was ended, and has not refused the bridge.
            self.bridge_problem = str(error)
            return None
        return agent if agent.bridged else None

    def _run(
        self, launch: Launch, flags: list[str], closings: int, *, with_bridge: bool
    ) -> AgentProcess:
        if self.agent:
            self.agent.close()
        agent = AgentProcess(
            launch, flags, lambda event: self._listener(agent, event), with_bridge=with_bridge
        )
        self.agent = agent
        try:
            if closings == self._closings:
                agent.get_ready()
            if closings != self._closings:
                raise AgentExited(None)
        except BaseException:
            agent.close()
            raise
        return agent
