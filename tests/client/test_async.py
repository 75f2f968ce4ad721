import asyncio
import threading

import psutil
import pytest

from cosmos_notebook import AsyncAgentClient
from cosmos_notebook.errors import AgentExited, AgentTimeout, CommandRefused
from cosmos_notebook.testing import Reply
from tests.support.tools import DIALOGS

pytestmark = pytest.mark.everywhere


def test_await_async_for_dialogs_cancellation_and_death(both):
    transport = both.transport("-e", DIALOGS)

    async def handler(request):
        if request.method == "input":
            return (await client.get_state()).data.model.id
        raise RuntimeError("no answer")

    client = AsyncAgentClient(transport, extension_ui_handler=handler)

    async def scenario():
        streaming = asyncio.Event()
        both.model.say(Reply("overloaded", status=529), "Recovered.")
        assert (await client.prompt_and_wait("Go")).text == "Recovered."
        events = [event async for event in client.stream("Go")]
        deltas = [e.assistant_message_event.delta for e in events if e.type == "message_update"]
        assert "".join(filter(None, deltas)) == "A scripted answer."
        assert (await client.prompt_and_wait("/input")).blocks[-1].text == 'got "small"'
        assert (await client.prompt_and_wait("/select")).blocks[-1].text == "got undefined"
        with pytest.raises(CommandRefused):
            await client.set_model("no", "such")

        client.on_event(lambda event: event.type == "message_update" and streaming.set())
        both.model.say(*[Reply("Half", hold=threading.Event())] * 2)
        task = asyncio.create_task(client.prompt_and_wait("Go"))
        await streaming.wait()
        task.cancel()
        await client.wait_for_idle(10)
        assert (await client.get_messages()).data.messages[-1].stop_reason == "aborted"

        await client.prompt("Go")
        with pytest.raises(AgentTimeout):
            await client.wait_for_idle(0.05)
        psutil.Process(transport.pid).kill()
        with pytest.raises(AgentExited):
            await client.wait_for_idle()

    async def main():
        async with client:
            await scenario()

    asyncio.run(main())
