"""The words that stand in for a model in these notebooks, when you have none."""

import json
import re

from cosmos_notebook.testing import Reply, use_scripted_model_if_needed


def say(text="", **tools):
    return Reply(text, list(tools.items()), chunk=6, delay=0.01)


CLEAN = "clean = orders[orders.total > 0].copy()\nclean.groupby('region').total.sum()"
PLOT = "clean.groupby('region').total.sum().plot.barh(figsize=(5, 1.8), title='Revenue');"
TIDY = """\
clean = orders.drop_duplicates().dropna(subset=['total'])
clean = clean.assign(region=clean.region.str.lower())
len(orders), len(clean)"""
IN_EUROS = """\
in_euros = clean.groupby('region', as_index=False).total.sum()
in_euros['total'] = (in_euros.total * 0.9).round(2)"""
FINDINGS = "### Findings\n\nTwo of six orders were refunds. Without them, south leads."
PROBLEM = {"column": "total", "rows": 1, "what": "A negative total, probably a refund"}
TOPICS = {"billing": ("charge", "invoice", "refund"), "bug": ("crash", "error", "blank")}
REVENUE = 'revenue = orders.groupby("region").total.sum()'
MENDS = [
    ("edit_cell", {"cell": "revenue", "source": REVENUE, "run": True}),
    (
        "edit_cell",
        {"cell": "euros", "source": "rate = 0.9\norders.total.sum() * rate", "run": True},
    ),
    ("delete_cell", {"cell": "rate"}),
]


def label(request):
    ticket = request.prompt.lower().partition(":")[2]
    found = (topic for topic, words in TOPICS.items() if any(word in ticket for word in words))
    urgent = "twice" in ticket or "crash" in ticket
    return say(json.dumps({"topic": next(found, "idea"), "urgent": urgent}))


def fix(request):
    failed = re.findall(r"(\w+) #\d+ In\[\d+\], failed", request.text)
    if request.step:
        return say("The frame is called `clean`, not `cleaned`.")
    if not failed:
        return say("No cell above has failed.")
    return say(edit_cell={"cell": failed[-1], "source": "clean.total.mean()", "run": True})


SCRIPT = {
    "look wrong": [
        say(
            "Two of the six orders have a **negative total**:\n\n"
            "| order | region | total |\n|--|--|--|\n| 3 | north | -40 |\n| 6 | east | -15 |\n\n"
            "They look like refunds that were entered as orders."
        )
    ],
    "without them": [
        say("I will keep the positive totals.", python={"code": CLEAN}),
        say(python={"code": PLOT}),
        say("`clean` has the four real orders. South leads, with 310."),
    ],
    "Fix the cell above": fix,
    "Mend this notebook": [
        Reply(tools=MENDS),
        say(check_notebook={}),
        say("The column is called `total`, and `rate` is now set before it is used."),
    ],
    "Summarise this notebook": [
        say(add_cell={"kind": "markdown", "code": FINDINGS}),
        say(add_cell={"code": 'clean.groupby("region").total.agg(["count", "sum"])'}),
        say("I added the findings, and a table of revenue by region."),
    ],
    "best region": [say(answer={"value": "south"})],
    "hello.txt": [
        say(write={"path": "hello.txt", "content": "South leads, with 310.\n"}),
        say("Saved in `hello.txt`."),
    ],
    "did that fail": [
        say(inspect={"name": "orders"}),
        say(
            "There is no column `amount`: it is called `total`.",
            add_cell={"code": "orders.groupby('region').total.sum()"},
        ),
        say("The corrected cell is below."),
    ],
    "tidy copy": [
        say(python={"code": TIDY}),
        say(python={"code": PLOT}),
        say("I dropped one duplicate and one row with no total, and made the regions lower case."),
    ],
    "problems that are left": [say(answer={"value": [PROBLEM]})],
    "in euros": [
        say(exchange_rate={"currency": "EUR"}),
        say(python={"code": IN_EUROS}),
        say(answer={"variable": "in_euros"}),
    ],
    "this histogram": [say("Most totals lie between 60 and 210, and one is below zero.")],
    "largest total": [say(answer={"value": 210})],
    "Label this ticket": label,
    "most urgent": [say("The double charge: it costs the customer money today.")],
    "cached tokens": [say("Input that the provider has seen before, and bills at a lower price.")],
}


def stand_in_if_there_is_no_model():
    use_scripted_model_if_needed(SCRIPT)
