"""The `cosmos-notebook` command."""

import argparse
import sys

from .agent.install import install
from .errors import CosmosError


def main() -> None:
    parser = argparse.ArgumentParser(prog="cosmos-notebook")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install", help="install the pi that fits this Node, under COSMOS_HOME")
    parser.parse_args()
    try:
        print(install())
    except CosmosError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Nothing was changed.")


if __name__ == "__main__":
    main()
