"""Reading, redacting and exporting, against the published client."""

import tempfile
import urllib.request
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cosmos_agent_sdk as peer
from cosmos_agent_sdk.sinks.mongo import MongoSink as PeerSink
from pymongo import MongoClient

from cosmos_notebook.masking.patterns import mask_secrets
from cosmos_notebook.sessions import read_session
from cosmos_notebook.sessions.mongo import MongoSink
from tests.support.mongod import Mongod
from tests.support.sessions import text_of, working_session

from .table import Row, medians, ms

NEAR_MISSES = [
    "│ password │\n",
    "  password\n0    ***\n",
    "password=",
    'token:"',
    "a://b:",
    "sk-",
    "eyJaaaaaaaaa.",
    "Bearer ",
    "secret \t",
    "a",
]
NEAR_MISSES += ["-----BEGIN PRIVATE KEY-----", "token: a ", "\\", "password=a("]
NEAR_MISSES += ["mysql -p ", "a, token", "token = (\n", "<token>", "token: a[", ":5432:a", "auth=("]


def exporting(folder: Path, client: MongoClient) -> Iterator[Row]:
    def ours(path: Path) -> None:
        MongoSink(client, database=f"d{next(names)}").write(read_session(path))

    def theirs(path: Path) -> None:
        sink = PeerSink(client=client, database=f"d{next(names)}", session_id="s1")
        sink.write(peer.session_entries(peer.read_session(path)))
        sink.flush()

    names, small, large = iter(range(999)), folder / "small.jsonl", folder / "large.jsonl"
    small.write_text(text_of(working_session(250)))
    large.write_text(text_of(working_session(2500)))
    real = folder / "real.jsonl"
    real.write_text(
        text_of(working_session(250, Path(urllib.request.__file__).read_text()[:50_000]))
    )
    us, them, tenfold = medians(
        5, partial(ours, small), partial(theirs, small), partial(ours, large)
    )
    assert [client[f"d{n}"].sessions.count_documents({}) for n in range(3)] == [1001, 1001, 10_001]
    what = f"Reading, redacting and exporting 1,000 entries ({small.stat().st_size / 1e6:.1f} MB)"
    result = f"{them / us:.1f} times as fast as the peer: {ms(us)} against {ms(them)}"
    yield Row(what, result, "at least 10", them / us >= 10)
    result = f"{tenfold / us:.1f} times as long"
    yield Row("The same for 10,000 entries", result, "at most 12", tenfold / us <= 12)
    us, them = medians(5, partial(ours, real), partial(theirs, real))
    what = f"1,000 entries, each result 50 KB of real source ({real.stat().st_size / 1e6:.0f} MB)"
    result = f"{them / us:.1f} times as fast as the peer: {ms(us)} against {ms(them)}"
    yield Row(what, result, "at least 10", them / us >= 10)


def masking() -> Row:
    def growth(unit: str) -> float:
        texts = [unit * (size // len(unit)) for size in (100_000, 1_000_000)]
        short, long = medians(3, *(partial(mask_secrets, text) for text in texts))
        return long / short

    worst = max(map(growth, NEAR_MISSES))
    what = f"Masking ten times the text, the worst of {len(NEAR_MISSES)} adverse patterns"
    return Row(what, f"{worst:.1f} times as long", "linear (under 15)", worst < 15)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Mongod(folder) as server:
        yield from exporting(Path(folder), server.client)
    yield masking()
