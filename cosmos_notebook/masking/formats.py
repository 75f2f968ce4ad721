"""Finds secrets by their place in a known format: a URL, a header, SQL or a credentials file.

The patterns read lower-cased text, since one that ignores case cannot skip ahead to its literal.
"""

import re

from .syntax import BREAK, GAP, QUOTE, Span, is_stand_in

_WORD = r"""[^\s"'\\]{1,512}+"""
_QUOTED = rf"""(?P<quote>{QUOTE})(?P<secret>(?:''|(?!(?P=quote))[^\n]){{1,512}}+)(?P=quote)"""
_USER = rf"""{GAP}?(?:{QUOTE}[^"'\n\\]{{0,128}}+{QUOTE}|[\w.]{{1,80}}+),{GAP}?"""
_BASE64 = r"[a-z\d+/=]++(?![-:])"
_PEM = r"[a-z0-9 ]{0,30}private key(?: block)?-----"

# Looking for a clue is faster than a pattern, and most text has few of them.
_SOURCES = {
    "-----begin": [rf"(?s)(?P<secret>-----begin {_PEM}.*?(?:-----end {_PEM}|\Z))"],
    "private-lines": [
        rf"private-lines: \d++(?>{BREAK})(?P<secret>{_BASE64}(?:(?>{BREAK}){_BASE64})*+)"
    ],
    "://": [
        r"""://[^\s/:"']{0,256}+:(?P<secret>[^\s/"']{1,512})@""",
        # A password with a slash, unless what follows the colon is a port, a drive or a variable.
        r"""://[^\s/:"'\[]{0,256}+:(?!\d{0,5}[/?#,]|[$\\]|\{\w*\}|%[sd(]|<|port/)"""
        r"""(?P<secret>[^\s/"'@]{1,256}+/[^\s"'@]{0,256}+)@(?!sha256:|\*\*\*)""",
        # Outside the web, `name:12/rest@host/` is more likely a password than a port and a path.
        r"""://(?:(?<!http://)(?<!https://)(?<!ws://)(?<!wss://)(?<!file://))[\w.-]{1,64}+:"""
        r"""(?P<secret>\d{0,5}+/[^\s"'@?]{1,256}+)@(?=[\w.-]{1,256}+(?<!sha256)(?::\d|/))""",
        r"://hooks\.slack\.com/(?:services|workflows|triggers)/(?:\w{1,20}+/){2,3}"
        r"(?P<secret>\w{16,}+)",
        r"://discord(?:app)?\.com/api/webhooks/\d++/(?P<secret>[\w-]{16,}+)",
    ],
    "sig": [
        r"sig(?:(?<=[?&;]sig)|nature(?<=[?&;-]signature))=(?P<secret>[\w%+/=-]{20,}+)",
    ],
    "bearer": [r"bearer[ \t](?=[\w.~+/-]{0,64}\d)(?P<secret>[\w.~+/=:-]{8,}+)"],
    "auth": [
        rf"authorization{QUOTE}?:\s?{QUOTE}?(?:bearer|basic|token)\s(?P<secret>[\w.~+/=:-]{{8,}}+)",
        rf"auth(?<=[\"']auth){QUOTE}:{GAP}?{QUOTE}(?=[a-z]{{0,64}}+[\d+/=]|[a-z]{{20}})"
        rf"(?P<secret>(?:[a-z\d+/]{{4}}){{2,}}+(?:[a-z\d+/]{{2,3}}={{1,2}})?){QUOTE}",
        rf"auth(?: ?= ?[(\[]|\(){_USER}{_QUOTED}{GAP}?[,)\]]",
    ],
    "login": [
        rf"login\({_USER}{_QUOTED}\)",
    ],
    "pass": [
        rf"machine {_WORD}{GAP}(?:(?:login|account|port) {_WORD}{GAP}){{1,3}}"
        rf"password[ \t]++{QUOTE}?(?P<secret>{_WORD})",
        rf"machine [\w-]++\.{_WORD}{GAP}password[ \t]++{QUOTE}?(?P<secret>{_WORD})",
        rf"default{GAP}login (?!and |or ){_WORD}{GAP}password[ \t]++(?P<secret>{_WORD})",
        rf"password for [^\s=]{{1,128}}+ ?= ?{_QUOTED}",
        r"password=\{(?P<secret>(?=[\w.\[\]'\"()]{0,200}+[^}\n])[^}\n]{1,400}+)\}",
    ],
    "pwd={": [r"pwd=\{(?P<secret>(?=[\w.\[\]'\"()]{0,200}+[^}\n])[^}\n]{1,400}+)\}"],
    "identified": [
        rf"identified{GAP}(?:with \w++{GAP})?(?:by|as){GAP}(?:password )?{_QUOTED}",
        rf"identified by (?P<secret>(?=[a-z_]*+\d)[a-z][\w$#]{{3,128}}+);(?={BREAK}|\Z)",
    ],
    # A line of .pgpass. Only the usual ports count, as other lines have five fields too.
    ":": [
        r":(?:\*|\d?[56]4[3-9]\d|6543|25060|26257):(?<![:\s]:\*:)(?![\da-f]{1,4}:[\da-f]{1,4}:)"
        r"[a-z_*][\w.-]{0,63}+:[a-z_*][\w.@-]{0,127}+:"
        r"""(?P<secret>[^\s"]{1,512}+)(?=[\r\n\v"]|\Z)""",
    ],
}
_PATTERNS = {clue: [*map(re.compile, sources)] for clue, sources in _SOURCES.items()}


def formatted_secrets(lowered: str) -> list[Span]:
    spans = []
    for clue in _PATTERNS:
        if clue not in lowered:
            continue
        for pattern in _PATTERNS[clue]:
            for found in pattern.finditer(lowered):
                if not is_stand_in(found["secret"]):
                    spans.append(found.span("secret"))
    return spans
