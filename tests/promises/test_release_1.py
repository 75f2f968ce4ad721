"""What the first release stored and offered. The files in release-1 were written by it."""

import inspect
import json
import re
import shutil
from pathlib import Path

import pytest

import cosmos_notebook
from cosmos_notebook import errors, sessions, testing
from cosmos_notebook.agent.keys import save_login, saved_logins
from cosmos_notebook.magics.arguments import cell_parser, subcommand_parser
from cosmos_notebook.magics.handle import Handle
from cosmos_notebook.magics.settings import Auggie
from cosmos_notebook.sessions import mongo
from tests.promises import notebook_1 as notebook
from tests.support.mongod import Mongod

RELEASE = Path(__file__).with_name("release-1")
OWNERS = {
    "auggie": cosmos_notebook.auggie,
    "handle": Handle,
    "pool": cosmos_notebook.AgentPool,
    "client": cosmos_notebook.AgentClient,
    "mongo": mongo,
}


@pytest.mark.parametrize("attended", [True, False])
def test_its_recordings_replay_still_signed_and_the_conversation_goes_on(both, attended):
    shutil.copytree(RELEASE / "recordings", both.folder / ".auggie")
    shutil.copytree(RELEASE / "home", both.root / "home", ignore=shutil.ignore_patterns("keys.*"))
    kernel = both.kernel()
    # It was recorded without pyarrow, and format 1 tells the two kinds of text column apart.
    kernel.value("__import__('pandas').set_option('mode.string_storage', 'python')")
    for source, cell in zip(notebook.CELLS, notebook.run(kernel, attended=attended), strict=True):
        assert ("replayed from" in cell.text) == source.startswith("%%auggie"), cell.error
        assert "not made here" not in cell.text
        assert "out of date" not in cell.text
    assert kernel.value(notebook.RESULT) == notebook.EXPECTED
    assert not both.model.requests
    kernel.run("%%auggie\nAnd now?")
    assert "It is called total." in both.model.requests[-1].text


def test_its_keys_open_and_survive_a_new_login(tmp_path):
    shutil.copytree(RELEASE / "home", tmp_path / "home")
    released = json.loads((RELEASE / "home/keys.json").read_text())["keys"]
    assert saved_logins().by_variable == released
    save_login("zai", "new")
    assert saved_logins().by_variable == released
    assert saved_logins().by_provider == {"anthropic": "made-up-for-anthropic", "zai": "new"}


def test_its_documents_open_whole_and_take_the_same_export_again(tmp_path):
    released = [*map(json.loads, (RELEASE / "documents.jsonl").read_text().splitlines())]
    session = sessions.read_session(RELEASE / "session.jsonl")
    with Mongod(tmp_path) as server:
        stored = server.client.cosmos_sdk.sessions
        stored.insert_many(released)
        read_back = sessions.redact(each["entry"] for each in stored.find({"entry": {"$ne": None}}))
        assert [each.id for each in read_back] == [each.id for each in session.entries]
        mongo.MongoSink(server.client).write(session)
        assert list(stored.find()) == released


def rows():
    for section in (RELEASE / "reference.md").read_text().split("\n## ")[1:]:
        for name, rest in re.findall(r"^\| `(.+?)` \|(.*)", section, re.MULTILINE):
            yield pytest.param(section.split("\n")[0].strip("`"), name, rest, id=name[:40])


@pytest.mark.parametrize(("section", "name", "rest"), list(rows()))
def test_every_name_and_argument_of_its_reference_is_still_there(section, name, rest):
    if section == "%%auggie":
        flag, *value = name.split()
        for each in value[0].split("\\|") if value else [None]:
            cell_parser().read(
                [flag, *([{"USD": "1", "LEVEL": "max"}.get(each, each)] * len(value))]
            )
    elif section == "%auggie":
        flags = [
            word.replace("N", "9") for f in re.findall("`(--.+?)`:", rest) for word in f.split()
        ]
        subcommand_parser(name.split()[0]).read([*name.split()[1:], *flags, "--session", "s"])
    elif section == "Settings":
        assert getattr(Auggie(), name) == eval(rest.split("`")[1])
    else:
        path, _, parameters = name.partition("(")
        owner, _, attribute = path.rpartition(".")
        modules = {each.__name__: each for each in (cosmos_notebook, errors, sessions, testing)}
        found = inspect.getattr_static(OWNERS[owner], attribute) if owner else None
        if parameters:
            found = getattr(OWNERS[owner] if owner else modules[section], attribute)
            check_parameters(eval(f"lambda {parameters[:-1]}: 0"), found)
        else:
            assert found or getattr(modules[section], attribute)


def check_parameters(released, present):
    """Each keeps its name, kind, place and default, and no new one is required."""
    old = list(inspect.signature(released).parameters.values())
    new = {n: p for n, p in inspect.signature(present).parameters.items() if n != "self"}
    for place, each in enumerate(old):
        assert (new[each.name].kind, new[each.name].default) == (each.kind, each.default)
        assert each.kind == each.KEYWORD_ONLY or list(new)[place] == each.name
    added = new.keys() - {each.name for each in old}
    assert all(new[name].default is not inspect.Parameter.empty for name in added)
