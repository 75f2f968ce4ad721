"""The user's own folder: the managed agent, saved keys and the signing key."""

import os
from pathlib import Path

from platformdirs import user_data_path


def cosmos_home() -> Path:
    chosen = os.environ.get("COSMOS_HOME")
    return Path(chosen).expanduser().absolute() if chosen else user_data_path("cosmos-notebook")
