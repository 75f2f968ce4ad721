"""A user's machine in a temporary folder: a home, a scripted model, an agent and a project."""

import json
import os
import re
from contextlib import ExitStack

from cosmos_notebook import AgentClient, SubprocessTransport
from cosmos_notebook.testing import Reply, ScriptedModel

from .kernel import Kernel
from .tools import ROOT, TOOLS, ipykernel_6

_PRIVATE = re.compile(
    r"_API_KEY$|_TOKEN$|^(AWS|AZURE|GOOGLE|PI)_|^COSMOS_(AGENT|HOME|APPROVE|REPLAY)"
)


def forget_the_users_keys():
    for name in [name for name in os.environ if _PRIVATE.search(name)]:
        del os.environ[name]


def calls(name, /, **arguments):
    return Reply(tools=[(name, arguments)])


class World:
    name = "pi"

    def __init__(self, root, pi):
        self.root, self.pi = root, pi
        self.model = ScriptedModel(strict=True)
        self.folder = root / "my données"
        self.folder.mkdir()
        self.env = self.model.configure(root / "pi") | {
            "COSMOS_AGENT": pi.command_line(),
            "COSMOS_HOME": str(root / "home"),
            "IPYTHONDIR": str(root / "ipython"),
            "NODE_COMPILE_CACHE": str(TOOLS / "node-cache"),
        }
        self._open = [self.model]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with ExitStack() as stack:
            for each in self._open:
                stack.callback(each.close)

    def keep(self, resource):
        self._open.append(resource)
        return resource

    def writes(self, path, text):
        """The model's reply that calls this agent's own tool, as in `reads` and `shell`."""
        return calls("write", path=path, content=text)

    def reads(self, path):
        return calls("read", path=path)

    def shell(self, command):
        return calls("bash", command=command)

    def with_extensions(self, *files):
        """The setting that loads these files, or pi's own examples of these names."""
        flags = [word for file in files for word in ("-e", self.pi.examples / file)]
        return {"COSMOS_AGENT": self.pi.command_line(*flags)}

    def without_a_model(self):
        """No key and no default. Hosted providers lead to the scripted model, given a key."""
        (folder := self.root / "empty").mkdir(exist_ok=True)
        origin = self.model.url.removesuffix("/v1")
        hosted = ("anthropic", "mistral", "openai", "zai", "huggingface", "amazon-bedrock")
        providers = {name: {"baseUrl": origin} for name in hosted}
        (folder / "models.json").write_text(json.dumps({"providers": providers}))
        retry = {"baseDelayMs": 10, "provider": {"maxRetries": 0}}
        (folder / "settings.json").write_text(json.dumps({"retry": retry}))
        return {"PI_CODING_AGENT_DIR": str(folder)}

    def transport(self, *args, **env):
        self.model.strict = False  # With no bridge, the agent's requests are its own affair.
        env = {**os.environ, **self.env, **env}
        return SubprocessTransport(self.pi.argv, args=[*map(str, args)], cwd=self.folder, env=env)

    def client(self, *args, env=None, **options):
        return self.keep(AgentClient(self.transport(*args, **env or {}), **options))

    def kernel(self, *, ipykernel=7, folder=None, load=True, stderr=None, **env):
        env = self.env | env
        if ipykernel == 6:
            env["PYTHONPATH"] = os.pathsep.join([str(ipykernel_6()), str(ROOT)])
        kernel = self.keep(Kernel(folder or self.folder, env, stderr))
        kernel.model, kernel.world = self.model, self
        if load:
            kernel.run("%load_ext cosmos_notebook")
        return kernel
