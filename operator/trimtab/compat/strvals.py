"""Helm's `--set` grammar (helm/helm `pkg/strvals`), writing into existing values.

Containers are changed in place exactly when Go changes them, because Flux's `targetPath` shows
the difference. No error quotes the text, which may come from a Secret.
"""

import re
from typing import Any

MAX_INDEX = 65536
MAX_NESTING = 30
MAX_PADDING = 4 * MAX_INDEX
"""How many list places one text may create, so that a few bytes cannot ask for gigabytes."""

_INTEGER = re.compile(r"0|[1-9][0-9]{0,18}|[-+]0*[0-9]{1,19}")
_INDEX = re.compile(r"[-+]?[0-9]{1,19}")
_WORDS = {"true": True, "false": False, "null": None}


class SetError(ValueError):
    """The text does not follow the grammar, or does not fit the values."""


class Int64(int):
    """An integer that templates see as one. Every number from a values file is a float to them."""


def parse_into(text: str, values: dict[str, Any], *, as_strings: bool = False) -> None:
    """Apply `a.b[0]=x,c={y,z}` to `values`, as `--set` or `--set-string` does."""
    parser = _Parser(text, as_strings)
    while parser.assignment(values, 0):
        pass


class _Parser:
    def __init__(self, text: str, as_strings: bool) -> None:
        self._text = text
        self._position = 0
        self._as_strings = as_strings
        self._padding = 0

    def assignment(self, table: dict[str, Any], depth: int) -> bool:
        """Read one assignment into `table`. Return False if the text ran out before a value."""
        if depth > MAX_NESTING:
            raise SetError(f"a path is nested deeper than {MAX_NESTING} levels")
        key, stop = self._until("=[,.")
        value: Any
        if stop == "=":
            more = self._position < len(self._text)
            value = self._value()
        elif stop == "[":
            value, more = self._item(_child(table, key, list), depth, 0)
        elif stop == ".":
            value = _child(table, key, dict)
            more = self.assignment(value, depth + 1)
            if not value:
                if more:
                    raise SetError("a path ends without a key")
                return False
        elif key or stop:
            raise SetError("a key has no value (a comma starts a new key, unless it is escaped)")
        else:
            return False
        if key:
            table[key] = value
        return more

    def _item(self, items: list[Any], depth: int, brackets: int) -> tuple[list[Any], bool]:
        index = self._index()
        extra, stop = self._until("[.=")
        if extra:
            raise SetError("a list index is followed by something other than '.', '[' or '='")
        present = items[index] if index < len(items) else None
        value: Any
        if stop == "=":
            value, more = self._value(), True
        elif stop == "[":
            if brackets >= MAX_NESTING:
                raise SetError(f"a path is nested deeper than {MAX_NESTING} levels")
            if not isinstance(present, list | None):
                raise SetError("a path indexes a value that is not a list")
            value, more = self._item(present or [], depth, brackets + 1)
        elif stop == ".":
            value = present if isinstance(present, dict) else {}
            if index < len(items):
                items[index] = value
            more = self.assignment(value, depth + 1)
        else:
            more = False
        if not more:
            return items, False
        if index >= len(items):
            self._padding += index + 1
            if self._padding > MAX_PADDING:
                raise SetError(f"list indexes add up to more than {MAX_PADDING} places")
            # Go grows a list by copying it, so whoever shares the old one does not see this.
            items = items + [None] * (index + 1 - len(items))
        items[index] = value
        return items, True

    def _index(self) -> int:
        digits, stop = self._until("]")
        if not stop or not _INDEX.fullmatch(digits) or not 0 <= int(digits) <= MAX_INDEX:
            raise SetError(f"a list index is not a number from 0 to {MAX_INDEX} in brackets")
        return int(digits)

    def _value(self) -> Any:
        if not self._take("{"):
            return self._typed(self._until(",")[0])
        items, stop = [], ","
        while stop == ",":
            text, stop = self._until(",}")
            items.append(self._typed(text))
        if not stop:
            raise SetError("a list that opens with '{' does not close with '}'")
        self._take(",")
        return items

    def _typed(self, text: str) -> Any:
        if self._as_strings:
            return text
        if text.casefold() in _WORDS:
            return _WORDS[text.casefold()]
        if len(text) < 100 and _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63:
            return Int64(text)
        return text

    def _take(self, character: str) -> bool:
        found = self._text.startswith(character, self._position)
        self._position += found
        return found

    def _until(self, stops: str) -> tuple[str, str]:
        """Return the unescaped text before the next stop, and that stop ("" at the end)."""
        read: list[str] = []
        while self._position < len(self._text):
            character = self._text[self._position]
            self._position += 1
            if character in stops:
                return "".join(read), character
            if character == "\\":
                character = self._text[self._position : self._position + 1]
                self._position += 1
            read.append(character)
        return "".join(read), ""


def _child(table: dict[str, Any], key: str, kind: type) -> Any:
    child = table.get(key, kind())
    if not isinstance(child, kind):
        wanted = "a list" if kind is list else "a mapping"
        raise SetError(f"a path leads through a value that is not {wanted}")
    return child
