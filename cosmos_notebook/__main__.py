"""The `cosmos-notebook` command."""

import argparse
import subprocess
import sys
from pathlib import Path

from .agents.pi.install import install
from .agents.pi.locate import find_agent
from .errors import CosmosError


def main() -> None:
    parser = argparse.ArgumentParser(prog="cosmos-notebook")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install", help="install the pi that fits this Node, under COSMOS_HOME")
    commands.add_parser("agent", help="open the agent in this terminal, to sign in with /login")
    freezing = commands.add_parser("freeze", help="write a copy of a notebook with no agent in it")
    freezing.add_argument("notebook", type=Path)
    freezing.add_argument("copy", type=Path)
    freezing.add_argument("--force", action="store_true", help="replace a file that is there")
    freezing.add_argument(
        "--clean", action="store_true", help="leave out the prompts and answers, and keep the work"
    )
    arguments = parser.parse_args()
    try:
        if arguments.command == "agent":
            sys.exit(subprocess.call(find_agent()))
        print(install() if arguments.command == "install" else _freeze(arguments))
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


if __name__ == "__main__":
    main()
