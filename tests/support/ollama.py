"""A real Ollama on loopback, with small public models imported from their published weights."""

import json
import os
import shutil
import subprocess
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from huggingface_hub import snapshot_download

from .mongod import free_port
from .tools import TOOLS, program
from .waiting import stop, until

_TURNS = """{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>
{{- if eq .Role "assistant" }}assistant{{ else }}user{{ end }}
{{ .Content }}%s<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
_CALLS = (
    '{{ if .ToolCalls }}<tool_call>[{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", '
    '"arguments": {{ .Function.Arguments }}}{{ end }}]</tool_call>{{ end }}'
)
_OFFER = """{{ if .Tools }}
To use a tool, reply with <tool_call>[{"name": ..., "arguments": {...}}]</tool_call>. The tools:
{{ range .Tools }}{{ .Function }}
{{ end }}{{ end }}"""
_SYSTEM = "{{ if .System }}<|im_start|>system\n{{ .System }}%s<|im_end|>\n{{ end }}"


def _chat(template):
    return f'TEMPLATE """{template}"""\nPARAMETER stop <|im_end|>\nPARAMETER temperature 0\n'


# Ollama says that a model has tools when its template mentions them.
WITH_TOOLS, PLAIN = _chat(_SYSTEM % _OFFER + _TURNS % _CALLS), _chat(_SYSTEM % "" + _TURNS % "")
# The smallest model may never stop by itself. This holds for a request that names no limit.
MAX_TOKENS = 80
# Ollama's threads spin while they wait for each other, so on a busy machine one is far quicker.
_LIMITS = f"PARAMETER num_predict {MAX_TOKENS}\nPARAMETER num_thread 1\n"
MODELS = {
    "smol-135m": ("HuggingFaceTB/SmolLM2-135M-Instruct", WITH_TOOLS + _LIMITS, []),
    "smol-plain": ("HuggingFaceTB/SmolLM2-135M-Instruct", PLAIN + _LIMITS, []),
    "smol-1.7b": ("HuggingFaceTB/SmolLM2-1.7B-Instruct", WITH_TOOLS, ["-q", "q4_K_M"]),
    "sentences": ("sentence-transformers/all-MiniLM-L6-v2", "", []),
}


class Ollama:
    """The models are kept under `.tools`, in a store of their own for each list of recipes."""

    def __init__(self, *names):
        self._program, port = program("COSMOS_TEST_OLLAMA", "ollama"), free_port()
        self.url = f"http://127.0.0.1:{port}"
        recipes = zlib.crc32(repr([MODELS[name] for name in names]).encode())
        home = TOOLS / "ollama" / f"{'+'.join(names)}-{recipes:08x}"
        home.mkdir(parents=True, exist_ok=True)
        settings = {"HOST": self.url, "MODELS": str(home / "models"), "NO_CLOUD": "1"}
        self._env = os.environ | {f"OLLAMA_{k}": v for k, v in settings.items()}
        self._env["HOME"] = str(home)
        with (home / "log").open("w") as log:
            self.process = subprocess.Popen(
                [self._program, "serve"], env=self._env, stdout=log, stderr=log
            )
        try:
            until(self._answers, 60)
            for name in names:
                if f"{name}:latest" not in self._run("list"):
                    self._import(name)
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        stop(self.process)

    def _import(self, name):
        repository, recipe, flags = MODELS[name]
        wanted = ["*.json", "*.txt", "model.safetensors"]
        weights = snapshot_download(repository, allow_patterns=wanted, ignore_patterns="onnx/*")
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(weights, Path(folder, "weights"))  # Ollama follows no link.
            _flatten_pooling(Path(folder, "weights"))
            (modelfile := Path(folder, "Modelfile")).write_text(f"FROM ./weights\n{recipe}")
            self._run("create", name, *flags, "-f", modelfile)

    def _run(self, *arguments):
        done = subprocess.run([self._program, *arguments], env=self._env, capture_output=True)
        assert done.returncode == 0, done.stderr[-1000:]
        return done.stdout.decode()

    def _answers(self):
        with suppress(OSError), build_opener(ProxyHandler({})).open(self.url, timeout=10):
            return True
        return False


def _flatten_pooling(weights):
    """Ollama reads an embedding model's pooling from a subfolder that it does not upload."""
    if (pooling := weights / "1_Pooling/config.json").exists():
        config, modules = weights / "config.json", weights / "modules.json"
        merged = json.loads(config.read_bytes()) | json.loads(pooling.read_bytes())
        config.write_text(json.dumps(merged))
        modules.write_text(modules.read_text().replace("1_Pooling", "."))
        shutil.rmtree(pooling.parent)
