import json
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_notebook.protocol.decode import decode
from cosmos_notebook.protocol.framing import Framer, Oversized
from tests.support.fuzz import json_values, mutations
from tests.support.vectors import agent_records

RECORDS = list({json.dumps(record): record for record in agent_records()}.values())


@given(st.lists(st.text()), st.lists(st.integers(0, 400)))
def test_any_split_of_the_stream_gives_the_same_records(texts, cuts):
    lines = [json.dumps({"type": "x", "text": t}, ensure_ascii=False).encode() for t in texts]
    stream, framer = b"".join(line + b"\n" for line in lines), Framer()
    pieces = [stream[a:b] for a, b in pairwise([0, *sorted(cuts), len(stream) + 400])]
    assert [line for piece in pieces for line in framer.feed(piece)] == lines


def test_a_record_over_the_limit_is_named_and_the_next_is_read():
    framer, warnings = Framer(limit=1000), []
    stream = b'{"id":"c1","type":"response","data":"' + b"x" * 5000 + b'"}\n{"type":"turn_start"}\n'
    big, small = [line for at in range(0, 6000, 700) for line in framer.feed(stream[at : at + 700])]
    assert isinstance(big, Oversized)
    assert decode(big, warnings.append).to_wire() == {"id": "c1", "type": "response"}
    assert decode(small, warnings.append).type == "turn_start"
    assert len(warnings) == 1


def test_a_64_mib_record_is_read():
    result = {"content": [{"type": "text", "text": "x" * 2**26}]}
    line = json.dumps({"type": "tool_execution_end", "toolCallId": "1", "result": result}).encode()
    [framed] = Framer().feed(line + b"\n")
    assert len(decode(framed, print).result.text) == 2**26


def test_lone_surrogates_and_deep_nesting():
    warnings = []
    line = rb'{"type":"session_info_changed","name":"a\ud800b"}'
    assert decode(line, warnings.append).name == "a?b"
    assert not warnings
    line = b'{"type":"turn_start","x":' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    assert decode(line, warnings.append).type == "turn_start"
    assert "nested" in warnings[0]


@settings(max_examples=500)
@given(st.one_of(st.binary(), json_values, mutations(RECORDS)))
def test_no_line_raises_or_is_dropped_in_silence(value):
    line, warnings = value if isinstance(value, bytes) else json.dumps(value).encode(), []
    assert decode(line, warnings.append) or warnings or not line.strip()
