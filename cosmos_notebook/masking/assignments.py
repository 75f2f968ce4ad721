"""Finds the values that code, settings and commands give to the names of secrets."""

import re

from .names import CLUES, is_secret, is_secret_name, is_status
from .syntax import BREAK, GAP, MARGIN, QUOTE, Span, is_stand_in, line_before, literal_at
from .words import is_made_of_words

_NAME_ENDS = {
    clue: re.compile(rf"""{clue}[\w-]{{0,40}}+(?=[\s\\"'\]:=,>(<;|])""") for clue in CLUES
}
_NAME_BACKWARDS = re.compile(r"[\w.-]*+")
_SPACE = r"[^\S\n\r\v]{0,40}+"
_BRACKETS = r"\[(?:[^\[\]\n]|\[(?:[^\[\]\n]|\[[^\[\]\n]{0,80}+\]){0,80}+\]){0,160}+\]"
_TYPE = rf"""(?:&?[A-Za-z_][\w.]{{0,60}}+(?:{_BRACKETS})?|"[^"\n]{{1,80}}+"|'[^'\n]{{1,80}}+')"""
_SIGN = re.compile(
    rf"""(?P<closing>{QUOTE})?\]?(?:
        (?P<annotation>:[ ]?{_TYPE}(?:[ ]?\|[ ]?{_TYPE}){{0,6}}
            (?:[ ]++=(?!=)|=(?={QUOTE}\w)|(?<=str)=)){_SPACE}
      | (?P<field>(?:,?{GAP}){QUOTE}?[Vv]alue{QUOTE}?[:=]{_SPACE})
      | (?P<equals>{_SPACE}(?::=|=>|=(?!=)|<-(?=[ ]?{QUOTE})){_SPACE})
      | (?P<colon>{_SPACE}:{_SPACE})
      | (?P<comma>,[ ]?(?:default=)?)
      | (?P<tag>>)
      | (?P<call>\()
      | (?P<space>[ \t]{{1,40}}+)
    )""",
    re.VERBOSE,
)
_WRAPPER = (
    r"(?:\w{1,20}\.)?(?:Secret\w{0,10}|str|bytes|dedent|quote(?:_plus)?|[Ff]ield)?\((?:default=)?"
)
_LEAD_IN = re.compile(rf"(?:{_WRAPPER}|(?:[ ]*+\#[^\n]{{0,200}}+)?{GAP}){{0,8}}+")
_NEXT_PIECE = re.compile(rf"(?:[ ]\+)?{GAP}{{1,2}}(?:\+[ ])?")
_BLOCK = re.compile(rf"[|>][+-]?(?={BREAK})")
_BLOCK_LINE = re.compile(rf"""{BREAK}(?<=[ \t])([^\s"]{{1,4096}}+)(?<!:)(?=[\r\n\v"]|\Z)""")
_BARE = re.compile(r"""(?P<word>(?:[^\s"'`\\]|\\++(?!["'\s])){1,512}+)(?P<rest>[^\n"]{0,80})""")
_NOT_A_LITERAL = re.compile(
    r"(?:None|null|true|false|str|Bearer|Basic)\b|\.\.\.|[$<{\[(|>*]|[A-Za-z_][\w.]*+[(\[]"
    r"|(?-i:Secret(?:Str|Bytes)|string|bytes|int|bool|Any|Final)[,;)]*\Z",
    re.IGNORECASE,
)
_KEY_START = re.compile(rf"""(?:\A{MARGIN}|[{{,"'])[ \t-]*+\Z""")
_LOOK_UP = re.compile(rf"(?:getenv|get|setdefault|env|config|option|set|setProperty)\(\s?{QUOTE}\Z")
_PAIR_START = re.compile(rf"(?:(?<![\w\])])\(|(?<![\w\])])(?<![\w\])]\[)\[){QUOTE}\Z")
_SETS_A_WORD = re.compile(
    r"(?:%(?:set_)?env|\bsetx|\bsetenv|\bENV|\bconfig(?:ure)? set) +(?://\S++)?\Z"
)
_OPTION = re.compile(r"--(?!no-|ask-|prompt-)[\w-]++|-[\w-]*(?:password|token|secret)")
_SQL_KEYWORD = re.compile(r"(?i:password)|SECRET|SECRET_ACCESS_KEY|SESSION_TOKEN")
_ELEMENT = re.compile(rf"{GAP}?(?:<!\[CDATA\[)?([^<\r\n\v]{{1,512}}?)(?:\]\]>)?{GAP}?</")
_VARIABLE = re.compile(r"[A-Za-z_][\w.]*+")
_TARGETS_BEFORE = re.compile(rf"""(?:\A{MARGIN}|; ?|["'])\(?((?:[\w.]++, ?)*+)\Z""")
_TARGETS_AFTER = re.compile(rf"((?:, ?[\w.]{{1,60}}+){{0,12}}+)\)? ?= ?(?:[(\[]{GAP}?)?")
_EXPRESSION = re.compile(r"(?:[\w.-]|\([^()\n]{0,200}+\)|\[[^\[\]\n]{0,200}+\]){1,200}+")
_COMMA = re.compile(rf",{GAP}?")
# What follows an option that is being described.
_PROSE = frozenset({"option", "flag", "argument", "is", "to", "or", "and", "for", "with"})


def ends_of_names(lowered: str) -> list[int]:
    """Of those that hold a clue to a secret, in order."""
    ends: set[int] = set()
    for clue in CLUES:
        if clue in lowered:
            ends.update(found.end() for found in _NAME_ENDS[clue].finditer(lowered))
    return sorted(ends)


def assigned_secrets(text: str, name_ends: list[int]) -> list[Span]:
    spans: list[Span] = []
    for end in name_ends:
        if spans and end < spans[-1][1]:
            continue
        name = _name_ending_at(text, end)
        if is_secret_name(name):
            spans += _secrets_of(name, text, end)
    return spans


def _name_ending_at(text: str, end: int) -> str:
    found = _NAME_BACKWARDS.match(text[max(0, end - 80) : end][::-1])
    name = found[0][::-1] if found else ""
    is_on_a_removed_line = text[end - len(name) - 1 : end - len(name)] in ("", "\n")
    return name[1:] if is_on_a_removed_line and re.match(r"-\w", name) else name


def _secrets_of(name: str, text: str, end: int) -> list[Span]:
    before = line_before(text, end - len(name))
    sign = _SIGN.match(text, end)
    if not sign:
        return []
    values = _unpacked(before, text, end)
    if values is None:
        values = _values(name, before, sign)
    # A variable called just `token` is a secret. A field or a key of that name may be data.
    is_assigned = sign["equals"] or sign["annotation"] or sign["comma"]
    is_a_token = is_assigned and name.lower() == "token" and not sign["closing"]
    whole = "".join(text[start:stop] for start, stop in values)
    is_prose = sign["space"] and whole.rstrip(".,") in _PROSE
    if is_prose or is_stand_in(whole) or is_status(name, whole):
        return []
    return values if is_a_token or is_secret(name, whole) else []


def _unpacked(before: str, text: str, end: int) -> list[Span] | None:
    """The name's own value in `user, password = "a", "b"`, or None if this is no such statement."""
    right = _TARGETS_AFTER.match(text, end)
    if not right or not (right[1] or before.rstrip().endswith(",")):
        return None
    left = _TARGETS_BEFORE.search(before)
    if not left:
        return None
    place = left[1].count(",")
    values: list[list[Span]] = []
    position = right.end()
    for _ in range(place + 1 + right[1].count(",")):
        if values:
            comma = _COMMA.match(text, position)
            if not comma:
                return None
            position = comma.end()
        if literal := literal_at(text, position):
            values.append([literal.span])
            position = literal.end
        elif expression := _EXPRESSION.match(text, position):
            values.append([])
            position = expression.end()
        else:
            return None
    return None if text.startswith(("=", ":"), position) else values[place]


def _values(name: str, before: str, sign: re.Match[str]) -> list[Span]:
    text = sign.string
    if sign["tag"]:
        element = _ELEMENT.match(text, sign.end())
        is_opening = before.endswith(("<", ":"))
        return [element.span(1)] if element and is_opening else []
    if sign["comma"]:
        is_listed_option = sign["closing"] and _OPTION.fullmatch(name)
        if is_listed_option or _LOOK_UP.search(before):
            return _quoted(name, before, sign)
        return _second_of_a_pair(before, sign)
    if sign["call"]:
        is_setter = re.search(r"(?:\APASSWORD|set_?[Pp]assword)\Z", name)
        return _quoted(name, before, sign) if is_setter else []
    if sign["space"] and sign["closing"]:
        return []
    if sign["space"] and not (_OPTION.fullmatch(name) or _SETS_A_WORD.search(before)):
        is_sql = _SQL_KEYWORD.fullmatch(name) and text.startswith(("'", "E'"), sign.end())
        return _quoted(name, before, sign) if is_sql else []
    if sign["annotation"] and before.endswith(("if ", "not ")):
        return []
    if sign["colon"] and (block := _BLOCK.match(text, sign.end())):
        return _block_lines(text, block.end())
    return _quoted(name, before, sign) or _bare(name, before, sign)


def _quoted(name: str, before: str, sign: re.Match[str]) -> list[Span]:
    """The literal after the sign, perhaps wrapped, on a later line or in several pieces."""
    text = sign.string
    found = _LEAD_IN.match(text, sign.end())
    lead_in = found[0] if found else ""
    literal = literal_at(text, sign.end() + len(lead_in))
    if not literal or literal.is_computed:
        return []
    if "\n" in lead_in and sign["colon"]:
        is_a_key = text.startswith(":", literal.end)
        ends_a_string = len(literal.quote) == 3 or ("\v" in lead_in and literal.quote == '"')
        if is_a_key or ends_a_string or not _KEY_START.search(before):
            return []
    if lead_in and (not literal.is_closed or (sign["equals"] == "=" and lead_in.isspace())):
        return []
    # As in input("Password: "), where the quote closes the string that holds the name.
    is_in_a_string = not sign["closing"] and before.count(literal.quote) % 2 == 1
    if is_in_a_string and literal.value[:1] in "),]};+ \r\n\v":
        return []
    spans = [literal.span]
    while lead_in and (gap := _NEXT_PIECE.match(text, literal.end)):
        literal = literal_at(text, gap.end())
        if not literal or not ("(" in lead_in or "\\" in gap[0]):
            break
        spans.append(literal.span)
    return spans


def _second_of_a_pair(before: str, sign: re.Match[str]) -> list[Span]:
    """As `items()` prints one. Two names, as of columns, are no such pair."""
    literal = literal_at(sign.string, sign.end())
    if not (literal and sign["closing"] and _PAIR_START.search(before)):
        return []
    is_last = sign.string.startswith((")", "]"), literal.end)
    is_a_name = len(literal.value) < 7 or is_made_of_words(literal.value)
    return [literal.span] if is_last and not is_a_name and not literal.is_computed else []


def _block_lines(text: str, position: int) -> list[Span]:
    spans = []
    while line := _BLOCK_LINE.match(text, position):
        spans.append(line.span(1))
        position = line.end()
    return spans


def _bare(name: str, before: str, sign: re.Match[str]) -> list[Span]:
    """The word after the sign, unless it is prose or code that computes the value."""
    found = _BARE.match(sign.string, sign.end())
    if not found or _NOT_A_LITERAL.match(found["word"]) or literal_at(sign.string, sign.end()):
        return []
    word = found["word"]
    ends_line = not found["rest"].split("#")[0].strip()
    value = word.rstrip(",;}")
    if sign["colon"] or sign["field"]:
        is_a_key = not sign["closing"] and _KEY_START.search(before)
        is_a_setting = ends_line and (sign["field"] or is_a_key)
        if not is_a_setting and word.rstrip(".,;").isalpha():
            return []
    elif sign["equals"] == "=" or sign["space"]:
        if _passes_a_variable(word) or (sign["space"] and word.startswith("-")):
            return []
        value = re.split("[&;]", word)[0]
        if before.count("(") > before.count(")"):
            value = value.rstrip(",)")
    else:
        is_code = "." in value or sign["annotation"] or name.startswith(("self.", "this."))
        if not ends_line or (is_code and _VARIABLE.fullmatch(value.rstrip("):"))):
            return []
    return [(sign.end(), sign.end() + len(value))]


def _passes_a_variable(word: str) -> bool:
    variable = word.rstrip(",)")
    if variable == word or not _VARIABLE.fullmatch(variable):
        return False
    return bool(re.fullmatch(r"[a-z_.]+", variable)) or is_secret_name(variable)
