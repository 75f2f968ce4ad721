"""Finds passwords after a one-letter option, whose meaning depends on the program."""

import re

from .syntax import BREAK, QUOTE, Span, is_stand_in, literal_at

_MYSQL = r"mysql(?:dump|admin|import|show|check|pump|binlog|sh)?|mariadb(?:-\w+)?"
_LOGIN = (
    r"(?:docker|podman|buildah|skopeo|nerdctl|oras|az|oc|cf|(?:helm|crane) \w+|az acr) login"
    r"|mongo(?:sh|dump|restore|export|import|stat)?|cqlsh|cypher-shell|beeline|twine upload"
)
_HTTP = "curl|wget|https?"
_ARGUMENTS = r"""(?:\.exe)?["',]*+\s(?:"[^"\n]*+"|'[^'\n]*+'|[^\n;|&])*+\Z"""


def _command(programs: str, arguments: str = _ARGUMENTS) -> re.Pattern[str]:
    """The name counts where it is run, and not as in /var/lib/mysql or `--name mysql`."""
    start = r"(?<![\w.])(?<!\w-)(?<!-name[ =])(?:(?<!\w/)|(?<=bin/))"
    return re.compile(rf"{start}(?:{programs}){arguments}")


_PROGRAMS = {
    # After the name of the program that sshpass runs, -p is that program's option.
    "-p": [_command(_LOGIN), _command("sshpass", r"""["',]*+(?: +-\w+)*+[\s"']++\Z""")],
    "-P": [_command("sqlcmd|bcp|osql|tsql|mssql-cli|mosquitto_[ps]ub")],
    "-a": [_command("(?:redis|valkey|keydb)-(?:cli|benchmark)")],
    "-w": [_command("ldap(?:search|add|modify|delete|whoami)")],
    "-u": [_command(_HTTP)],
    "--user": [_command(_HTTP)],
    "--pass": [_command("(?:redis|valkey|keydb)-cli")],
}
# Here `-p word` asks for the password and names a database. Only `-pword` gives one.
_JOINED_ONLY = _command(f"{_MYSQL}|7za?|unrar")
_OPTION = re.compile(
    rf"""-(?<=[\s"']-)(?P<letters>[pPawu]|-(?:user|pass)(?![\w-]))"""
    rf"(?P<gap>{QUOTE}, ?| *+\\{BREAK}|[ \t]++|=|)"
)
_CONTINUATION = re.compile(rf"\\{BREAK}")
_BETWEEN_ITEMS = re.compile(rf"{QUOTE}, ?{QUOTE}")
_PORTS = re.compile(r"(?:[\d.]{7,15}:)?\d{2,5}:\d{2,5}")
_BARE = re.compile(r"""(?![-<>|&;#])(?:[^\s"'`;|\\]|\\[^\s"']){1,512}+""")
_USER = re.compile(r"""[^\s:"'/]{1,128}+:(?!//|\$|\d+\Z)""")
_LOOK_BACK = 400


def secret_arguments(text: str) -> list[Span]:
    if "-" not in text:
        return []
    spans = []
    done = 0
    for found in _OPTION.finditer(text):
        if found.start() < done or not _takes_a_secret(found):
            continue
        start, done = _argument(found)
        if found["letters"] in ("u", "-user"):
            user = _USER.match(text, start, done)
            start = user.end() if user else done
        if not (is_stand_in(text[start:done]) or _PORTS.fullmatch(text, start, done)):
            spans.append((start, done))
    return spans


def _takes_a_secret(option: re.Match[str]) -> bool:
    before = option.string[max(0, option.start() - _LOOK_BACK) : option.start()]
    command = _CONTINUATION.sub(" ", before) if "\\" in before else before
    command = _BETWEEN_ITEMS.sub(" ", command.rpartition("\n")[2])
    if option[0] == "-p" and _JOINED_ONLY.search(command):
        return True
    return any(program.search(command) for program in _PROGRAMS["-" + option["letters"]])


def _argument(option: re.Match[str]) -> Span:
    text = option.string
    nothing = (option.end(), option.end())
    literal = literal_at(text, option.end())
    if literal:
        ends_a_string = not option["gap"] and text[option.start() - 1] in "\"'"
        return literal.span if literal.is_closed and not ends_a_string else nothing
    if "," in option["gap"]:
        return nothing  # A variable in a list of arguments.
    bare = _BARE.match(text, option.end())
    return bare.span() if bare else nothing
