"""Recorded wire messages, played through the real client."""

import asyncio
import json
import re
from typing import get_args

import pytest

from cosmos_notebook import AgentClient, AsyncAgentClient
from cosmos_notebook.client.commands import Commands
from cosmos_notebook.protocol.decode import decode
from cosmos_notebook.protocol.events import KnownEvent, MessageUpdate
from cosmos_notebook.protocol.ui import KnownRequest
from cosmos_notebook.testing import FakeTransport
from tests.support.vectors import agent_records, load_vectors, perform

VECTORS = load_vectors()


def without_id(record):
    return {key: value for key, value in record.items() if key != "id"}


@pytest.mark.parametrize("name", VECTORS)
def test_a_vector(name, caplog):
    vector = VECTORS[name]
    wire = FakeTransport(vector["steps"])
    with AgentClient(wire, extension_ui_handler=lambda _: vector["answer"]) as client:
        assert [perform(client, call) for call in vector["calls"]] == vector["results"]
    expected = [without_id(step["client"]) for step in vector["steps"] if "client" in step]
    assert [*map(without_id, wire.sent)] == expected
    assert not caplog.text


def test_the_async_client_sends_the_same():
    async def play(vector):
        wire = FakeTransport(vector["steps"])
        async with AsyncAgentClient(
            wire, extension_ui_handler=lambda _: vector["answer"]
        ) as client:
            for method, *arguments in vector["calls"]:
                await getattr(client, method)(*arguments, timeout=20)
        return [*map(without_id, wire.sent)]

    for vector in VECTORS.values():
        if "refused" not in vector["results"][0]:
            expected = [without_id(step["client"]) for step in vector["steps"] if "client" in step]
            assert asyncio.run(play(vector)) == expected


def test_every_field_survives_but_the_repeated_snapshots():
    for record in agent_records():
        decoded = decode(json.dumps(record).encode(), pytest.fail)
        assert isinstance(decoded, MessageUpdate) or decoded.to_wire() == record


def test_they_cover_every_command_event_and_ui_method():
    called = {call[0] for vector in VECTORS.values() for call in vector["calls"]}
    assert {name for name in vars(Commands) if name[0] != "_"} <= called
    seen = {type(decode(json.dumps(record).encode(), print)) for record in agent_records()}
    assert {*get_args(KnownEvent), *get_args(KnownRequest)} - seen == set()


def test_they_hold_no_machine_paths():
    assert not re.findall(r"/(?:tmp|root|usr|opt|Users)\b|node_modules|127\.0", json.dumps(VECTORS))
