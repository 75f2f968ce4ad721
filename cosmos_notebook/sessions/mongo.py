"""Exports sessions to MongoDB. Needs the `[mongo]` extra."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from ..errors import ExportError, NewerFormat, UsageError
from ..files import is_newer
from ..text import one_line

try:
    from pymongo import MongoClient, UpdateOne
    from pymongo.collection import Collection
    from pymongo.database import Database
    from pymongo.errors import (
        BulkWriteError,
        ConnectionFailure,
        DocumentTooLarge,
        OperationFailure,
        PyMongoError,
    )
except ImportError:
    raise ImportError(
        "MongoDB export needs the extra cosmos-notebook[mongo]. Run: pip install pymongo"
    ) from None

from .documents import (
    FORMAT,
    ROLLUP,
    as_undone,
    as_withheld,
    copies_pipeline,
    copy_update,
    entry_document,
    rollup_fields,
    totals_pipeline,
)
from .entries import Entry, Header, typed_entry
from .reading import Session
from .redaction import RedactionPolicy
from .sink import Entries

__all__ = ["MongoSink"]

_DUPLICATE_KEY = 11000
_BAD_LOGIN = 18
_TOO_LARGE = 10334
_CAUSES = {
    13: "MongoDB does not let this client write there. Log in as a user with the readWrite role.",
    _BAD_LOGIN: "MongoDB refused the login. Check the client's user, password and authSource.",
    121: "The collection's validator refused a document. Export to another collection.",
    _TOO_LARGE: "A document is too large for this server. Leave its entry out, or redact more.",
}
_ROLLUP_ATTEMPTS = 50
_OPTIONAL_FIELDS: tuple[str, ...] = (
    "model",
    "toolName",
    "usage",
    "spendId",
    "costUnknown",
    "truncated",
)
_OPTIONAL_FIELDS += ("undone", "withheld", "copyOf")
log = logging.getLogger("cosmos_notebook")


class MongoSink:
    """Stores each entry once, redacted, and keeps one rollup document for each session.

    Give it your own client, database or collection. `session_id` defaults to the one in the
    header of the session or batch. If a write fails, write the batch again or call `flush`.
    """

    def __init__(
        self,
        client: MongoClient[Any] | Database[Any] | Collection[Any] | None = None,
        *,
        database: str | Database[Any] = "cosmos_sdk",
        collection: Collection[Any] | None = None,
        collection_name: str = "sessions",
        session_id: str | None = None,
        redaction_policy: RedactionPolicy | None = None,
    ) -> None:
        handle = next((each for each in (collection, client) if each is not None), database)
        if isinstance(handle, MongoClient):
            handle = handle[database] if isinstance(database, str) else database
        if isinstance(handle, Database):
            handle = handle[collection_name]
        if not isinstance(handle, Collection):
            raise UsageError(
                "MongoSink takes a pymongo client, database or collection, and never a URL. "
                "Use MongoSink(client=pymongo.MongoClient(url))."
            )
        self._policy = redaction_policy or RedactionPolicy()
        if self._policy.redacts_nothing:
            raise UsageError("Every export is redacted. Turn on at least one category.")
        self._collection = handle
        self._session_id = session_id
        self._indexed = False
        self._unwritten: dict[tuple[str, str], dict[str, Any]] = {}

    def write(self, entries: Entries) -> None:
        """Store a session or a batch of entries, and bring the rollup up to date."""
        session_id = self._id_of(entries)
        undone = entries.undone_ids() if isinstance(entries, Session) else set()
        for given in entries.entries if isinstance(entries, Session) else entries:
            entry = _as_entry(given)
            document = entry_document(session_id, entry, self._policy)
            if entry.id in undone:
                document = as_undone(document)
            self._unwritten[session_id, entry.id] = document
        self.flush()

    def write_standing(self, session: Session) -> None:
        """As `write`, but of undone entries that are not yet stored, store only what they cost."""
        session_id = self._id_of(session)
        undone = session.undone_ids()
        with _as_export_error():
            whole = {"sessionId": session_id, "withheld": {"$exists": False}}
            stored = {each.get("entryId") for each in self._collection.find(whole, ["entryId"])}
        for entry in session.entries:
            document = entry_document(session_id, entry, self._policy)
            if entry.id not in undone:
                self._unwritten[session_id, entry.id] = document
            elif entry.id in stored:
                self._unwritten[session_id, entry.id] = as_undone(document)
            elif "usage" in document:
                self._unwritten[session_id, entry.id] = as_withheld(document)
        self.flush()

    def count(self, session_id: str) -> tuple[int, int]:
        """How many entries of a session are stored, and how many of those are undone."""
        entries = {"sessionId": session_id, "kind": {"$exists": False}}
        with _as_export_error():
            stored = self._collection.count_documents(entries)
            return stored, self._collection.count_documents(entries | {"undone": True})

    def flush(self) -> None:
        """Store whatever a failed write left."""
        if not self._unwritten:
            return
        with _as_export_error():
            self._create_indexes()
            for session_id in {session_id for session_id, _ in self._unwritten}:
                documents = [each for key, each in self._unwritten.items() if key[0] == session_id]
                if not self._inserted_as_new(session_id, documents):
                    self._upsert([*map(_entry_update, documents)])
                self._roll_up(session_id)
        self._unwritten = {}

    def _id_of(self, entries: Entries) -> str:
        header: Header | None = getattr(entries, "header", None)
        session_id = self._session_id or (header and header.id)
        if not session_id or not isinstance(session_id, str):
            raise UsageError("These entries have no header. Give MongoSink a session_id, as text.")
        return session_id

    def _create_indexes(self) -> None:
        if self._indexed:
            return
        try:
            # A rollup has no entryId, so this one index also allows each session only one.
            self._collection.create_index([("sessionId", 1), ("entryId", 1)], unique=True)
        except OperationFailure as error:
            if error.code == _BAD_LOGIN:
                raise
            log.warning("Exporting without an index, which is slower: %s", error)
        self._indexed = True

    def _inserted_as_new(self, session_id: str, documents: list[dict[str, Any]]) -> bool:
        """A session's first batch has nothing to update, and inserts are three times as fast."""
        if self._collection.find_one({"sessionId": session_id}, ["_id"]):
            self._refuse_newer_documents(session_id)
            return False
        try:
            with_ids = [{"_id": _id_for(_key_of(each)), **each} for each in documents]
            self._collection.insert_many(with_ids, ordered=False)
        except BulkWriteError:  # Another writer has begun too.
            return False
        return True

    def _refuse_newer_documents(self, session_id: str) -> None:
        """Each export ends by writing the rollup, which is the one document with no entryId."""
        rollup = self._collection.find_one({"sessionId": session_id, "entryId": None}, ["format"])
        if is_newer(rollup, FORMAT):
            raise NewerFormat(f"The export of session {session_id}")

    def _upsert(self, updates: list[UpdateOne]) -> None:
        try:
            self._collection.bulk_write(updates, ordered=False)
        except BulkWriteError as error:
            failures = error.details["writeErrors"]
            if not failures or any(each["code"] != _DUPLICATE_KEY for each in failures):
                raise
            # Another writer inserted these first, so now they match.
            self._collection.bulk_write([updates[each["index"]] for each in failures])

    def _mark_copies(self, session_id: str) -> None:
        """A rebuilt conversation repeats its messages, and they may come in any batch."""
        updates = []
        for request in self._collection.aggregate(copies_pipeline(session_id)):
            original, *copies = request["entryIds"]
            for copy in copies:
                key = {"sessionId": session_id, "entryId": copy}
                updates.append(UpdateOne(key, copy_update(original)))
        if updates:
            self._collection.bulk_write(updates, ordered=False)

    def _roll_up(self, session_id: str) -> None:
        """Write totals until they hold: another writer's older ones may land after ours."""
        key = {"kind": ROLLUP, "sessionId": session_id}
        written = None
        for _ in range(_ROLLUP_ATTEMPTS):
            self._mark_copies(session_id)
            totals = rollup_fields(self._collection.aggregate(totals_pipeline(session_id)))
            if totals == written:
                return
            self._upsert([_update(key, {"$set": totals})])
            written = totals


def _as_entry(given: Entry | Mapping[str, Any]) -> Entry:
    try:
        return given if isinstance(given, Entry) else typed_entry(given)
    except (ValidationError, AttributeError):
        raise UsageError("Each entry needs a type and an id. Use read_session(path).") from None


def _key_of(document: dict[str, Any]) -> dict[str, Any]:
    return {"sessionId": document["sessionId"], "entryId": document["entryId"]}


def _id_for(key: dict[str, Any]) -> str:
    """An _id made from the key keeps two writers from both inserting, even with no index."""
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]


def _entry_update(document: dict[str, Any]) -> UpdateOne:
    absent = {name: "" for name in _OPTIONAL_FIELDS if name not in document}
    return _update(_key_of(document), {"$set": document} | ({"$unset": absent} if absent else {}))


def _update(key: dict[str, Any], change: dict[str, Any]) -> UpdateOne:
    return UpdateOne(key, change | {"$setOnInsert": {"_id": _id_for(key)}}, upsert=True)


@contextmanager
def _as_export_error() -> Iterator[None]:
    try:
        yield
    except (PyMongoError, DocumentTooLarge) as error:
        cause = _cause_of(error)
        said = one_line(str(error), 300)
        raise ExportError(f"{cause} Nothing will be stored twice.\nMongoDB said: {said}") from error


def _cause_of(error: Exception) -> str:
    refusals = error.details["writeErrors"] if isinstance(error, BulkWriteError) else []
    code = refusals[0]["code"] if refusals else getattr(error, "code", None)
    if isinstance(error, ConnectionFailure):
        return "MongoDB cannot be reached. Try again when it is back."
    code = _TOO_LARGE if isinstance(error, DocumentTooLarge) else code
    return _CAUSES.get(code or 0, "MongoDB refused the export. Mend what it names, and try again.")
