import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

from cosmos_notebook.testing import Reply
from tests.support.tools import CUMULATIVE, DELTA, DIALOGS, ROOT, Pi, newest_pi
from tests.support.world import World, forget_the_users_keys

forget_the_users_keys()
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# A shell's reset collects garbage, and would go through every library's objects each time.
_RESET = """
__import__('gc').freeze()
from cosmos_notebook.magics.current import current_app
app = current_app()
app.consents.revoke(app.consents.rights)
for name in app.conversations.keys() - {'main'}:
    app.conversations.pop(name).discard()
app.conversation().undoing.clear()
app.reruns.forget()
app.live_kernel.user_tools.clear()
app.live_kernel.modules._loaded.clear()
app.conversation()._rewound._variables.clear()
for setting, default in app.settings.trait_defaults(config=True).items():
    setattr(app.settings, setting, default)
%auggie new
%reset -f
from cosmos_notebook import auggie
"""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr}"
    return report


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also the slow tests and every variant.")
    parser.addoption("--agents", action="store_true", help="Only the tests on real ACP agents.")
    parser.addoption("--slow", action="store_true", help="Only the tests that --all adds.")


def pytest_collection_modifyitems(config, items):
    """For a quick answer, most tests run by default only on the newer agent and in JupyterLab."""

    def is_extra(item):
        given = item.callspec.params if hasattr(item, "callspec") else {}
        is_variant = given.get("pi") == CUMULATIVE or given.get("app") == "notebook"
        marks = {mark.name for mark in item.iter_markers()}
        return "slow" in marks or (is_variant and "everywhere" not in marks)

    # They run apart, with no network: see `make test-agents`.
    wanted = config.getoption("agents")
    items[:] = [item for item in items if bool(item.get_closest_marker("agents")) == wanted]
    if config.getoption("all") or wanted:
        return
    wants_extra = config.getoption("slow")
    config.hook.pytest_deselected(items=[item for item in items if is_extra(item) != wants_extra])
    items[:] = [item for item in items if is_extra(item) == wants_extra]


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if skipped := reporter and reporter.stats.get("skipped"):
        missing = sorted({each.longrepr[2].removeprefix("Skipped: ") for each in skipped})
        reporter.write_line(
            f"{len(skipped)} tests were skipped for want of {', '.join(missing)}. "
            "To install everything and run them: .ci/run",
            yellow=True,
        )


@pytest.fixture(autouse=True)
def isolated_home(tmp_path, monkeypatch):
    monkeypatch.setenv("COSMOS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "pi"))
    monkeypatch.setenv("PI_OFFLINE", "1")


@pytest.fixture(scope="session", params=[CUMULATIVE, DELTA])
def pi(request):
    return Pi(request.param)


@pytest.fixture
def both(tmp_path, pi):
    """A world for each dialect."""
    with World(tmp_path, pi) as world:
        yield world


@pytest.fixture
def world(tmp_path):
    """A world for what does not depend on the dialect."""
    with World(tmp_path, newest_pi()) as world:
        yield world


@pytest.fixture(scope="session")
def warm_kernels(tmp_path_factory):
    """Hands out a clean kernel for each agent. Starting one takes seconds."""
    kernels = {}

    def lend(pi, request):
        key, ipykernel = pi.release, 6 if pi.release == CUMULATIVE else 7
        if key not in kernels:
            world = World(tmp_path_factory.mktemp("warm"), pi)
            extensions = world.with_extensions(DIALOGS)
            kernels[key] = world.kernel(ipykernel=ipykernel, **extensions)
        kernel, failures = kernels[key], request.session.testsfailed
        kernel.run(_RESET)
        for path in kernel.folder.iterdir():
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        kernel.widgets.clear()
        kernel.model.requests.clear()
        kernel.model.script = lambda _: Reply("A scripted answer.")
        yield kernel
        unused = list(kernel.model._queued)
        if unused or request.session.testsfailed > failures:
            kernels.pop(key).world.__exit__()
        assert not unused or request.session.testsfailed > failures, "replies were not asked for"

    yield lend
    for kernel in kernels.values():
        kernel.world.__exit__()


@pytest.fixture
def kernel(warm_kernels, pi, request):
    """A real kernel with the extension loaded, for each dialect: the older on ipykernel 6."""
    yield from warm_kernels(pi, request)


@pytest.fixture
def one_kernel(warm_kernels, request):
    """The same, for what does not depend on the dialect."""
    yield from warm_kernels(newest_pi(), request)


@pytest.fixture(scope="session")
def from_a_wheel(tmp_path_factory):
    """The variables that put a wheel's package and front-end extension before the checkout's."""
    site = tmp_path_factory.mktemp("site")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--target",
        site,
        ROOT,
    ]
    subprocess.run(pip, check=True)
    assert (site / "share/jupyter/labextensions/cosmos-notebook/modules/entry.js").exists()
    return {"PYTHONPATH": os.fspath(site), "JUPYTER_PATH": os.fspath(site / "share/jupyter")}
