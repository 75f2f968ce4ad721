"""What Jupyter tells a browser about our front end's files."""

from urllib.request import urlopen

import pytest

from tests.support.tools import ROOT, newest_pi

FRONT_END = ROOT / "cosmos_notebook/document/frontend"
LOADED = "performance.getEntriesByType('resource').map(each => each.name)"


@pytest.fixture(scope="module")
def pi():
    return newest_pi()


def test_no_module_is_kept_past_an_upgrade(jupyter, app):
    tab = jupyter.open(f"served-{app}.ipynb", ["1"], app=app)
    ours = "/extensions/cosmos-notebook/"
    urls = {url.partition(ours)[2]: url for url in tab.page.evaluate(LOADED) if ours in url}
    served = [*FRONT_END.rglob("*.js"), *FRONT_END.rglob("*.css")]
    assert urls.keys() == {str(path.relative_to(FRONT_END)) for path in served}
    for url in urls.values():
        with urlopen(url) as response:
            assert response.headers["Cache-Control"] == "no-cache", url
    tab.close()
