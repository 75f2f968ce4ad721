"""The `cosmos-notebook` command."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from .agents.choice import AGENT_NAMES, install_agent
from .agents.pi.locate import find_agent
from .errors import CosmosError
from .modes import is_in_a_check

_RESULTS_DIFFER = 3  # 1 is a failure, and argparse has 2.


def main() -> None:
    parser = argparse.ArgumentParser(prog="cosmos-notebook")
    commands = parser.add_subparsers(dest="command", required=True)
    installing = commands.add_parser("install", help="install an agent, under COSMOS_HOME")
    installing.add_argument("name", nargs="?", default="pi", choices=AGENT_NAMES)
    commands.add_parser("agent", help="open the agent in this terminal, to sign in with /login")
    freezing = commands.add_parser("freeze", help="write a copy of a notebook with no agent in it")
    freezing.add_argument("notebook", type=Path)
    freezing.add_argument("copy", type=Path)
    freezing.add_argument("--force", action="store_true", help="replace a file that is there")
    freezing.add_argument(
        "--clean", action="store_true", help="leave out the prompts and answers, and keep the work"
    )
    freezing.add_argument("--check", action="store_true", help="then run the copy in a new kernel")
    checking = commands.add_parser("check", help="run a saved notebook in a new kernel")
    checking.add_argument("notebook", type=Path)
    for each in (freezing, checking):
        each.add_argument("--timeout", type=float, metavar="SECONDS", help="the check's time limit")
    arguments = parser.parse_args()
    try:
        if arguments.command == "agent":
            sys.exit(subprocess.call(find_agent()))
        if arguments.command == "check":
            sys.exit(_check(arguments.notebook, arguments.timeout))
        print(
            install_agent(arguments.name) if arguments.command == "install" else _freeze(arguments)
        )
        if arguments.command == "freeze" and arguments.check:
            sys.exit(_check(arguments.copy, arguments.timeout))
    except CosmosError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Nothing was changed.")


def _freeze(arguments: argparse.Namespace) -> str:
    from .document.saved import read_notebook
    from .handover.freezer import freeze

    file = arguments.notebook.absolute()
    notebook = read_notebook(file)
    said = freeze(notebook, file, arguments.copy, force=arguments.force, clean=arguments.clean)
    return "\n".join(said)


def _check(file: Path, limit: float | None) -> int:
    """Returns the exit status."""
    from .checking.check import check_file
    from .checking.report import report_of
    from .checking.running import DEFAULT_SECONDS
    from .masking.known import Masker, secrets_among
    from .text import without_controls

    def show_progress(text: str) -> None:
        print(text, file=sys.stderr)

    if is_in_a_check():
        return 0
    try:
        check = check_file(
            file.absolute(), DEFAULT_SECONDS if limit is None else limit, show_progress
        )
    except KeyboardInterrupt:
        sys.exit("The check was stopped, and its kernel has ended.")
    mask = Masker(secrets_among(os.environ.items()))
    print(without_controls("\n".join(report_of(check, mask).text)))
    if check.run.failure:
        return 1
    return _RESULTS_DIFFER if check.differing else 0


if __name__ == "__main__":
    main()
