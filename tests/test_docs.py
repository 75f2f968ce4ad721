import re

from tests.support.reference import PAGE, render
from tests.support.tools import ROOT


def test_the_reference_is_current():
    assert PAGE.read_text() == render(), "Run `make docs`."


def test_every_local_link_leads_somewhere():
    links = [
        (page, target)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert links
    for page, target in links:
        assert (page.parent / target).exists(), f"{page.name} links to {target}"
