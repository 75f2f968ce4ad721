"""A real mongod on loopback."""

import socket
import subprocess

from pymongo import MongoClient

from .tools import program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Mongod:
    def __init__(self, folder, *flags):
        port = free_port()
        self.url = f"mongodb://127.0.0.1:{port}"
        self._argv = [program("COSMOS_TEST_MONGOD", "mongod"), "--dbpath", folder, *flags]
        self._argv += ["--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
        self._argv += ["--setParameter", "enableTestCommands=1"]
        self.start()
        self.client = MongoClient(self.url)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill()

    def start(self):
        self.process = subprocess.Popen(self._argv, stdout=subprocess.DEVNULL)
        with MongoClient(self.url, serverSelectionTimeoutMS=60_000) as probe:
            probe.admin.command("ping")

    def kill(self):
        self.process.kill()
        self.process.wait()
