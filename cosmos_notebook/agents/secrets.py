"""The secrets that an agent's own tools could come across."""

import os
from contextlib import suppress

from ..errors import SetupError
from ..masking.files import secrets_kept_in
from ..masking.known import Masker, secrets_among
from .keys import saved_logins
from .profile import Profile


def masker_for(profile: Profile) -> Masker:
    return Masker(secrets_around(profile))


def secrets_around(profile: Profile) -> list[str]:
    """Return the secrets in the environment and the working folder, and our own keys."""
    secrets = [*secrets_among(os.environ.items()), *secrets_kept_in(profile.folder)]
    secrets += [server.key for server in profile.servers]
    # Unreadable logins are reported when the agent starts, and must not stop a replay.
    with suppress(SetupError):
        secrets += saved_logins().keys.values()
    return secrets
