"""Which of the user's variables a piece of code reads."""

import dis
import re
import types
from collections.abc import Iterable, Iterator
from typing import Any

_WORD = re.compile(r"[^\W\d]\w*")
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_READS = ("LOAD_NAME", "LOAD_GLOBAL", "LOAD_FROM_DICT_OR_GLOBALS", "DELETE_NAME")
_STORES = ("STORE_NAME", "STORE_GLOBAL")
_MAX_LITERAL = 2000


def words_in(text: str) -> set[str]:
    """Return the words of a text that could be Python names."""
    return set(_WORD.findall(text))


def names_read(code: types.CodeType) -> set[str]:
    """Return the globals that the code may read before it binds them. In doubt, a name is read."""
    read: set[str] = set()
    surely_bound: set[str] = set()
    has_branched = False  # After a branch, an assignment may be skipped.
    for instruction in dis.get_instructions(code):
        if instruction.opname in _READS:
            read |= {instruction.argval} - surely_bound
        elif instruction.opname in _STORES:
            if not has_branched:
                surely_bound.add(instruction.argval)
        elif isinstance(instruction.argval, types.CodeType):  # A function's or a class's body.
            read |= names_read(instruction.argval) - surely_bound
        elif instruction.opcode in _JUMPS or instruction.opname == "NOP":  # NOP opens a `try`.
            has_branched = True
    return read


def names_bound(code: types.CodeType) -> set[str]:
    """Return the globals that the code may assign, leaving out the bodies of its functions."""
    return {each.argval for each in dis.get_instructions(code) if each.opname in _STORES}


def names_used(codes: Iterable[types.CodeType]) -> set[str]:
    """Return every global and attribute name in the code, and in the functions that it defines."""
    names: set[str] = set()
    for code in codes:
        names.update(code.co_names)
        names |= names_used(each for each in code.co_consts if isinstance(each, types.CodeType))
    return names


def names_reached(values: Iterable[Any], namespace: dict[str, Any]) -> set[str]:
    """Return the globals that using these values may read, through the notebook's own functions.

    It follows an object to its class, a class to the plain methods in its own body, and a function
    to what it reads.
    """
    waiting = list(values)
    names = set[str]()
    seen = set[int]()
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        is_a_notebook_function = (
            type(value) is types.FunctionType and value.__globals__ is namespace
        )
        is_a_class = issubclass(type(value), type)
        if is_a_notebook_function:
            read = names_read(value.__code__) & namespace.keys()
            names |= read
            waiting += map(namespace.get, read)
            waiting.append(getattr(value, "__wrapped__", None))
        elif not is_a_class:
            waiting.append(type(value))
        elif vars(value).get("__module__") == "__main__":  # A class that the notebook defines.
            waiting += vars(value).values()
    return names


def literals_in(code: types.CodeType) -> Iterator[str]:
    """Yield the short strings in the code.

    They matter because `df.query("a > @limit")` reads a variable, and "data.csv" may be a file.
    """
    constants: list[Any] = list(code.co_consts)
    while constants:
        constant = constants.pop()
        if isinstance(constant, str) and len(constant) < _MAX_LITERAL:
            yield constant
        elif isinstance(constant, types.CodeType):
            constants += constant.co_consts
        elif isinstance(constant, tuple | frozenset):
            constants += constant
