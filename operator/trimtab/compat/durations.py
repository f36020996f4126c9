"""Durations as Go reads and prints them (golang/go, src/time), in seconds on our side."""

import re
from fractions import Fraction

_MICROSECOND = 10**3
_MILLISECOND = 10**6
_SECOND = 10**9
_NANOSECONDS = {
    "ns": 1,
    "us": _MICROSECOND,
    "\N{MICRO SIGN}s": _MICROSECOND,
    "\N{GREEK SMALL LETTER MU}s": _MICROSECOND,
    "ms": _MILLISECOND,
    "s": _SECOND,
    "m": 60 * _SECOND,
    "h": 3600 * _SECOND,
}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_NANOSECONDS)})")
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_TERM.pattern})+)")
_LONGEST = 2**63 - 1


def parse_duration(text: str) -> float:
    """Return the seconds in a duration such as `1h30m`. Raises ValueError if it is none."""
    if not _DURATION.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a duration such as 30s, 5m or 1h30m")
    total = sum(int(Fraction(number) * _NANOSECONDS[unit]) for number, unit in _TERM.findall(text))
    if total > _LONGEST:
        raise ValueError(f"{text[:40]!r} is longer than the limit of 292 years")
    return (-total if text.startswith("-") else total) / _SECOND


def format_duration(seconds: float) -> str:
    """Print seconds as Go does: `5m0s`, `1.5s`, `250ms`."""
    total = round(abs(Fraction(seconds)) * _SECOND)
    if total == 0:
        return "0s"
    sign = "-" if seconds < 0 else ""
    if total < _MICROSECOND:
        return f"{sign}{total}ns"
    if total < _MILLISECOND:
        return f"{sign}{_decimal(total, 3)}\N{MICRO SIGN}s"
    if total < _SECOND:
        return f"{sign}{_decimal(total, 6)}ms"
    minutes, rest = divmod(total, 60 * _SECOND)
    hours, minutes = divmod(minutes, 60)
    larger_units = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{sign}{larger_units}{_decimal(rest, 9)}s"


def _decimal(value: int, places: int) -> str:
    whole, fraction = divmod(value, 10**places)
    return f"{whole}.{fraction:0{places}d}".rstrip("0").rstrip(".")
