"""Which of the user's variables a piece of code reads."""

import dis
import re
import types
from collections.abc import Iterable, Iterator
from typing import Any

_WORD = re.compile(r"[^\W\d]\w*")
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text))


def names_read(code: types.CodeType) -> set[str]:
    """Globals that may be read before the code binds them. In doubt, a name counts as read."""
    read: set[str] = set()
    bound: set[str] = set()
    certain = True
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS", "DELETE_NAME"):
            read |= {step.argval} - bound
        elif step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            bound |= {step.argval} if certain else set()
        elif isinstance(step.argval, types.CodeType):
            read |= names_read(step.argval) - bound
        elif step.opcode in _JUMPS or step.opname == "NOP":  # NOP opens a `try`.
            certain = False
    return read


def names_bound(code: types.CodeType) -> set[str]:
    stores = ("STORE_NAME", "STORE_GLOBAL")
    return {step.argval for step in dis.get_instructions(code) if step.opname in stores}


def names_used(codes: Iterable[types.CodeType]) -> set[str]:
    """Attributes too."""
    inner = [c for code in codes for c in code.co_consts if isinstance(c, types.CodeType)]
    return {name for code in codes for name in code.co_names} | (
        names_used(inner) if inner else set()
    )


def names_reached(values: Iterable[Any], namespace: dict[str, Any]) -> set[str]:
    """The globals that the notebook's own functions and classes among these may read."""
    waiting = list(values)
    names = set[str]()
    seen = set[int]()
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen.add(id(value))
        if type(value) is types.FunctionType and value.__globals__ is namespace:
            names |= (read := names_read(value.__code__) & namespace.keys())
            waiting += [*map(namespace.get, read), getattr(value, "__wrapped__", None)]
        elif issubclass(type(value), type):
            waiting += vars(value).values() if vars(value).get("__module__") == "__main__" else ()
        else:
            waiting.append(type(value))
    return names


def literals_in(code: types.CodeType) -> Iterator[str]:
    """Short strings: `df.query("a > @limit")` reads a variable, and "data.csv" may be a file."""
    constants: list[Any] = list(code.co_consts)
    while constants:
        constant = constants.pop()
        if isinstance(constant, str) and len(constant) < 2000:
            yield constant
        elif isinstance(constant, types.CodeType):
            constants += constant.co_consts
        elif isinstance(constant, tuple | frozenset):
            constants += constant
