"""Made-up session files."""

import json

HEADER = {"type": "session", "version": 3, "id": "s1", "timestamp": "2026-03-01T09:00:00Z"}


def answer(number, model="large", cost=0.25, content=()):
    usage = {
        "input": 700,
        "output": 200,
        "cacheRead": 100,
        "cacheWrite": 0,
        "cost": {"total": cost},
    }
    return {
        "role": "assistant",
        "provider": "acme",
        "model": model,
        "content": [{"type": "text", "text": f"Answer {number} é"}, *content],
        "usage": usage,
        "timestamp": 1_772_355_600_000 + number,
    }


def call(name, **arguments):
    return {"type": "toolCall", "id": "call_1", "name": name, "arguments": arguments}


def result(text, **more):
    content = [{"type": "text", "text": text}]
    return {
        "role": "toolResult",
        "toolCallId": "call_1",
        "toolName": "read",
        "content": content,
    } | more


def chained(items):
    """Entries from messages, or from entries that lack their links."""
    return [
        (item if "type" in item else {"type": "message", "message": item})
        | {
            "id": f"e{at}",
            "parentId": f"e{at - 1}" if at else None,
            "timestamp": HEADER["timestamp"],
        }
        for at, item in enumerate(items)
    ]


def text_of(entries, header=HEADER):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in [header, *entries])


def working_session(turns, source=None):
    """Four entries for each turn, which reads `source`, by default 6 KB of it."""
    prose = "The totals in that file look right, apart from the refunds in March. " * 12
    source = source or "def total(rows):\n    return sum(row.amount for row in rows)\n" * 100
    items = []
    for turn in range(turns):
        reading = [call("read", path=f"src/part_{turn}.py")]
        items += [
            {"role": "user", "content": f"Check part {turn}."},
            answer(2 * turn, content=reading),
        ]
        items += [
            result(source),
            answer(2 * turn + 1, "small", 0.05, [{"type": "text", "text": prose}]),
        ]
    return chained(items)
