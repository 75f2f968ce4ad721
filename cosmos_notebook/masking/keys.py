"""Finds the keys whose issuers give them a shape of their own."""

import re
import string

from .syntax import Span

_KEY = re.compile(
    r"""(?<!\w)(?<![\w-]-)(?:
        (?:sk|xai|pypi|pplx|gl(?:pat|dt|ft|rt|soat|cbt|imt|ptt|agent|oas))
            -(?=[\w-]{0,60}?[A-Za-z0-9]{16}|(?<=[a-z]{4}-)[\w-]{0,20}?[A-Z0-9])[\w-]{20,}+
      | (?:[sr]k_(?:live|test)|gh[pousr]|github_pat|whsec)_\w{16,}+
      | (?:hf|gsk|npm|r8|shpat|dop_v1)_[A-Za-z0-9]{30,}+
      | (?:xox[abeoprs]|xapp-\d)-[\w-]{10,}+
      | (?:AKIA|ASIA|ABIA|ACCA|A3T[0-9A-Z])[0-9A-Z]{16}\b
      | AIza[\w-]{35}
      | (?:ya29\.|GOCSPX-|GR1348941|sq0(?:csp|atp)-)[\w-]{20,}+
      | SG\.[\w-]{16,}+\.[\w-]{16,}+
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+
      | AKCp[A-Za-z0-9]{40,}+                            # Artifactory
      | AP[\dA-F](?=[A-Za-z]{0,20}\d)(?=[A-Z\d]*+[a-z])[A-Za-z0-9]{24}\b
      | (?:SK|dapi)[0-9a-f]{32}\b                        # Twilio and Databricks
      | [0-9a-f]{32}-us\d\d?\b                           # Mailchimp
      | [MNO][\w-]{22}[\w-]{1,3}+\.[\w-]{6}\.(?=[\w-]{0,26}\d)[\w-]{27,}+  # Discord
      | (?<=\d{8}:)AA[\w-]{33}(?![\w-])                  # Telegram
    )""",
    re.VERBOSE | re.ASCII,
)
_IN_A_KEY = (string.ascii_letters + string.digits + "_-.").encode()
_OUTLINE = bytes(ord("x" if byte in _IN_A_KEY else " ") for byte in range(256))
_SHORTEST_KEY = b"x" * 20


def vendor_keys(text: str) -> list[Span]:
    """Tries the pattern on long words only, which a byte search finds many times as fast."""
    if len(text) < len(_SHORTEST_KEY):
        return []
    outline = text.encode("ascii", "replace").translate(_OUTLINE) + b" "
    spans = []
    start = outline.find(_SHORTEST_KEY)
    while start >= 0:
        end = outline.find(b" ", start)
        if text[start] == "-" or text.find(".", start, end) >= 0:
            spans += [found.span() for found in _KEY.finditer(text, start, end)]
        elif found := _KEY.match(text, start, end):
            spans.append(found.span())
        start = outline.find(_SHORTEST_KEY, end)
    return spans
