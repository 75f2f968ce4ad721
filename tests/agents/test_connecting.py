"""The advice about a server works when it is followed."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cosmos_notebook.agents.discovery import discover
from cosmos_notebook.agents.servers import api_root
from cosmos_notebook.errors import SetupError


class Listing(BaseHTTPRequestHandler):
    def do_GET(self):
        is_refused = self.headers.get("Authorization") != self.server.authorization
        self.send_response(401 if is_refused else 200 if self.path == "/v1/models" else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"id": n} for n in self.server.names]}).encode())


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Listing) as server:
        server.names = ["first", "second"]
        server.authorization = None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("root", ["http://h/v1", "https://h/api/openai", "http://h"])
def test_the_url_of_the_chat_endpoint_is_understood(root):
    assert api_root(f"{root}/chat/completions/") == root


def test_a_wrong_key_is_told_from_none(server):
    server.authorization = "Bearer right"
    with pytest.raises(SetupError, match="Add --key"):
        discover(server.url)
    with pytest.raises(SetupError, match="refused that key") as caught:
        discover(server.url, "wrong")
    assert "--key" not in str(caught.value)


def test_the_models_are_followed_until_the_server_dies(both, server):
    kernel = both.kernel()
    kernel.run(f"%auggie connect {server.url}")
    kernel.run("%auggie model second")
    again = kernel.run(f"%auggie connect {server.url} --context-window 20000").text
    assert f"now 127-0-0-1-{server.server_port}/second" in again
    server.names = ["third"]
    listed = kernel.run("%auggie model", attended=False).text
    assert "/third" in listed
    assert "/first" not in listed
    kernel.run("%auggie model third\nfrom cosmos_notebook.magics.current import current_app")
    assert kernel.value("[s.models[0].window for s in current_app().servers.values()]") == [20000]
    server.shutdown()
    server.server_close()
    cell = kernel.fail("%%auggie\nAnyone?")
    assert "Start the server" in cell.error
    assert kernel.value("current_app().last.blocks.__repr__().count('Retry ')") == 1
