"""Keys, the choice of model, servers, and what the user reads when a provider fails."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cosmos_notebook.agents.discovery import discover
from cosmos_notebook.agents.failures import explain_failure
from cosmos_notebook.errors import SetupError
from cosmos_notebook.testing import Reply, ScriptedModel
from cosmos_notebook.testing.strictness import refusals
from tests.support.tools import DELTA
from tests.support.world import calls


def key_of(request):
    return request.headers.get("x-api-key") or request.headers["authorization"].split()[1]


@pytest.mark.slow
def test_a_login_beats_old_keys_and_other_providers(both):
    env = both.without_a_model() | {"ANTHROPIC_API_KEY": "old", "OPENAI_API_KEY": "other"}
    (both.root / "empty/auth.json").write_text('{"anthropic": {"type": "api_key", "key": "pis"}}')
    kernel = both.kernel(**env)
    assert "pi's auth.json" in kernel.run("%auggie doctor").text
    for provider in ("mistral", "zai", "anthropic"):
        assert f"now {provider}/" in kernel.log_in(f"login {provider}", f"!{provider}$HOME").text
        both.model.say(calls("inspect"))
        assert f"{provider}/" in kernel.run(f"%%auggie\nHello, {provider}").text
        assert key_of(both.model.requests[-1]) == f"!{provider}$HOME"
    assert "that `%auggie login` saved" in kernel.run("%auggie doctor").text
    assert both.model.requests[-1].body["max_tokens"] == 16
    kernel.run("%%auggie --thinking max\nThink")
    highest = "max" if both.pi.release == DELTA else "xhigh"
    assert f'"effort": "{highest}"' in json.dumps(both.model.requests[-1].body)
    both.model.script = lambda _: Reply("invalid x-api-key", status=401)
    assert "anthropic refused the key" in kernel.run("%auggie doctor").text


def test_credentials_for_something_else_choose_no_provider(both):
    others = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "HF_TOKEN": "c"}
    kernel = both.kernel(**both.without_a_model(), **others)
    assert "would also open amazon-bedrock" in kernel.fail("%%auggie\nHello").error
    assert not both.model.requests
    kernel.run("%env MISTRAL_API_KEY=for-models")
    assert "mistral/" in kernel.run("%%auggie\nHello").text


def test_each_failure_is_one_sentence_and_a_missing_model_is_no_dead_end(kernel):
    said = "Your credit balance is too low to access the API. Please go to Plans and upgrade."
    kernel.model.say(Reply(said, status=400), Reply(""))
    cell = kernel.fail("%%auggie\nGo")
    assert cell.error.startswith("TurnFailed: The account at scripted has no credit left. Add")
    assert "Plans and upgrade" in cell.html
    assert "gave an empty answer" in kernel.fail("%%auggie\nGo").error
    kernel.run("%config Auggie.model = 'retired'")
    assert "`%auggie model` lists them" in kernel.fail("%%auggie\nGo").error
    assert "scripted/large" in kernel.run("%auggie model", attended=False).text


@pytest.mark.parametrize(
    ("said", "step"),
    [
        ('401 {"type":"error","error":{"message":"invalid x-api-key"}}', "%auggie login p"),
        ('Mistral API error (401): {"detail":"Unauthorized"}', "(Unauthorized). Run"),
        ("404 model 'x' not found", "%auggie model"),
        ("Connection error.", "Nothing answers at http://h"),
        ("429 Rate limit reached", "Wait a minute"),
        ("429 You exceeded your current quota, please check your billing details", "no credit"),
        ("400 prompt is too long", "%auggie compact"),
        ('400 {"error": {"message": "odd field"}}', "refused the request (odd field)"),
    ],
)
def test_a_providers_words_become_a_next_step(said, step):
    sentence = explain_failure(said, "p/x", "http://h").sentence
    assert step in sentence
    assert "{" not in sentence


def test_a_small_server_behind_a_key_and_a_proxy(both):
    with socket.socket() as proxy, ScriptedModel(strict=True) as server:
        proxy.bind(("127.0.0.1", 0))  # It refuses every connection.
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        kernel = both.kernel(http_proxy=address, HTTP_PROXY=address, no_proxy="", NO_PROXY="")
        refused = kernel.fail(f"%auggie connect {server.url} --key hunter2").error
        assert "takes no value" in refused
        assert "hunter2" not in refused
        kernel.log_in(f"connect {server.url} --key --context-window 4096", "!a$b")
        for number in range(5):
            cell = kernel.run(f"%%auggie\nTurn {number}. " + "Some more words. " * 150)
        assert key_of(server.requests[-1]) == "!a$b"
        assert len(server.requests) == 5
        assert "Turn 0" not in server.requests[-1].text
        assert "earlier turn" in cell.text
        assert 100 < server.requests[-1].body["max_tokens"] < 4096
        (both.folder / "long.txt").write_text("line of text\n" * 1500)
        server.say(calls("read", path="long.txt"))
        assert "cut tool results" in kernel.run("%%auggie\nRead").text
        assert "more than the model's context" in kernel.fail("%%auggie\n" + "word " * 5000).error
        assert len(server.requests) == 7
        kernel.run("from matplotlib.figure import Figure")
        assert "cannot see images" in kernel.run("%%auggie\nSee $`Figure()`").text
    assert "Start the server" in kernel.fail("%%auggie\nAnyone?").error


def discovered(pages):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 404)
            self.end_headers()
            self.wfile.write(json.dumps(pages.get(self.path)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            return discover(f"http://127.0.0.1:{server.server_port}/v1")
        finally:
            server.shutdown()


def test_what_vllm_and_llama_cpp_say_is_believed():
    listed = [{"id": "nomic-embed-text"}, {"id": "chat", "max_model_len": 2048}]
    server = discovered({"/v1/models": {"data": listed}})
    assert [(each.id, each.window) for each in server.models] == [("chat", 2048)]
    assert "--max-model-len" in server.more_context
    properties = {"default_generation_settings": {"n_ctx": 8192}, "modalities": {"vision": True}}
    [model] = discovered({"/v1/models": {"data": [{"id": "m"}]}, "/props": properties}).models
    assert (model.window, model.images) == (8192, True)
    with pytest.raises(SetupError, match="has no models"):
        discovered({"/v1/models": {"data": None}})


@pytest.mark.parametrize(
    "body",
    [
        {"messages": [{"role": "user"}, {"role": "user"}]},
        {"messages": [{"role": "tool"}, {"role": "user"}]},
        {"messages": [{"role": "a", "c": {"type": "thinking", "thinking": "x", "signature": "y"}}]},
        {"messages": [], "tools": [{"input_schema": {"properties": {"a": {}}}}]},
        {"messages": [], "tools": [{"input_schema": {"properties": {"a": {"$ref": "#/$defs/A"}}}}]},
    ],
)
def test_the_strict_model_refuses_what_real_ones_do(body):
    assert len(list(refusals(body))) == 1
