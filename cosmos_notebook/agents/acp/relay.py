"""Passes MCP between its own pipes and our server, for an agent that takes no server by HTTP.

The agent runs this file as a script, so it imports nothing of ours.
"""

import os
import sys
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit

_writing = threading.Lock()


def _pass_on(message: bytes) -> None:
    """Post one message to the URL in our arguments, and print each JSON message of the reply."""
    url = urlsplit(sys.argv[1])
    connection = HTTPConnection(url.netloc)
    headers = {"Authorization": os.environ["COSMOS_AUTHORIZATION"]}
    connection.request("POST", url.path, message, headers)
    for line in connection.getresponse():
        reply = line.removeprefix(b"data: ").strip()  # The reply may be server-sent events.
        if reply.startswith(b"{"):
            with _writing:
                sys.stdout.buffer.write(reply + b"\n")
                sys.stdout.buffer.flush()


if __name__ == "__main__":
    for message_line in filter(bytes.strip, sys.stdin.buffer):
        threading.Thread(target=_pass_on, args=[message_line], daemon=True).start()
