"""Writes docs/reference.md from the code: make docs"""

import inspect

import cosmos_notebook
from cosmos_notebook import errors, sessions, testing
from cosmos_notebook.app.flags import cell_parser
from cosmos_notebook.app.handle import Handle
from cosmos_notebook.app.settings import Auggie
from cosmos_notebook.magics.subcommands import SUBCOMMANDS
from cosmos_notebook.sessions.mongo import MongoSink

from .tools import ROOT

PAGE = ROOT / "docs/reference.md"
_NOT_CONSTRUCTED = [cosmos_notebook.CosmosError, cosmos_notebook.Turn, sessions.Session]
_NOT_CONSTRUCTED += [sessions.SessionSink, sessions.Spend, sessions.Problem, sessions.CostReport]


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(c.replace("|", "\\|") for c in line) + " |" for line in lines
    )


def flags(parser):
    for action in parser._actions:
        if action.option_strings:
            value = action.metavar or "|".join(action.choices or ())
            yield [f"`{action.option_strings[0]} {value}`".replace(" `", "`"), action.help]


def summary(thing):
    doc = thing.__dict__.get("__doc__") if inspect.isclass(thing) else inspect.getdoc(thing)
    is_generated = inspect.isclass(thing) and (doc or "").startswith(f"{thing.__name__}(")
    return "" if is_generated else " ".join((doc or "").split())


def signature(name, thing):
    is_made_by_us = hasattr(thing, "model_fields") or thing in _NOT_CONSTRUCTED
    if is_made_by_us or not callable(thing):
        return f"`{name}`"
    parameters = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return f"`{name}{bare}`".replace("<factory>", "…")


def members(owner, prefix):
    for name in sorted(name for name in dir(owner) if name[0] != "_"):
        member = inspect.getattr_static(owner, name)
        member = getattr(member, "_method", member)
        if isinstance(member, property) or inspect.isfunction(member):
            yield [signature(f"{prefix}.{name}", member), summary(member)]


def names(module):
    things = {name: getattr(module, name) for name in module.__all__ if name != "auggie"}
    return [[signature(name, thing), summary(thing)] for name, thing in things.items()]


def render():
    subcommands = []
    for each in SUBCOMMANDS.values():
        own = [f for f in flags(each.parser) if "--session" not in f[0]]
        more = "".join(f"<br>{flag}: {meaning}" for flag, meaning in own)
        subcommands.append([f"`{each.usage}`", each.summary + more])
    traits = Auggie.class_own_traits().items()
    settings = [[f"`{name}`", f"`{t.default()!r}`", t.help] for name, t in traits]
    raised = [e for e in vars(errors).values() if getattr(e, "__module__", "") == errors.__name__]
    calls = ["Name", "Meaning"]
    sections = {
        "`%%auggie`": table(["Flag", "Meaning"], flags(cell_parser())),
        "`%auggie`": "Each takes `--session NAME`.\n\n"
        + table(["Subcommand", "Meaning"], subcommands),
        "Settings": 'Set them as in `%config Auggie.approve = "auto"`, or in `ipython_config.py`. '
        + f"{summary(Auggie)}\n\n{table(['Setting', 'Default', 'Meaning'], settings)}",
        "`cosmos_notebook.auggie`": table(calls, members(type(cosmos_notebook.auggie), "auggie")),
        "A background turn's handle": table(calls, members(Handle, "handle")),
        "`cosmos_notebook`": table(
            calls, [*names(cosmos_notebook), *members(cosmos_notebook.AgentPool, "pool")]
        ),
        "A client's methods": table(calls, members(cosmos_notebook.AgentClient, "client")),
        "`cosmos_notebook.sessions`": table(
            calls, [*names(sessions), [signature("mongo.MongoSink", MongoSink), summary(MongoSink)]]
        ),
        "`cosmos_notebook.testing`": table(calls, names(testing)),
        "`cosmos_notebook.errors`": table(
            calls, [[f"`{e.__name__}`", summary(e)] for e in raised if inspect.isclass(e)]
        ),
    }
    opening = (
        "# Reference\n\nGenerated from the code by `make docs`. What is listed here is public, "
        "with the fields of what it returns, and keeps working in later releases. "
        "All else is private.\n"
    )
    return opening + "".join(f"\n## {title}\n\n{body}\n" for title, body in sections.items())


if __name__ == "__main__":
    PAGE.write_text(render())
