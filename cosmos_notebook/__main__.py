"""The `cosmos-notebook` command."""

import argparse
import subprocess
import sys

from .agent.install import install
from .agent.locate import find_agent
from .errors import CosmosError


def main() -> None:
    parser = argparse.ArgumentParser(prog="cosmos-notebook")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install", help="install the pi that fits this Node, under COSMOS_HOME")
    commands.add_parser("agent", help="open the agent in this terminal, to sign in with /login")
    arguments = parser.parse_args()
    try:
        if arguments.command == "agent":
            sys.exit(subprocess.call(find_agent()))
        print(install())
    except CosmosError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Nothing was changed.")


if __name__ == "__main__":
    main()
