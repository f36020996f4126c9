"""Versions and constraints as Helm and Flux read them (Masterminds/semver 3.5).

A constraint selects exactly the versions that it selects there, quirks included: another answer
would install another chart.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

_MAX_VERSION_LENGTH = 256
_MAX_CONSTRAINT_LENGTH = 512
_MAX_ALTERNATIVES = 32

_DOTTED = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(
    rf"v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?(?:-({_DOTTED}))?(?:\+({_DOTTED}))?"
)
_PATTERN = rf"v?[0-9xX*]+(?:\.[0-9xX*]+){{0,2}}(?:-{_DOTTED})?(?:\+{_DOTTED})?"
_RANGE = re.compile(rf"\s*({_PATTERN})\s+-\s+({_PATTERN})\s*", re.ASCII)
_TERM = re.compile(rf"(!=|>=|=>|<=|=<|~>|[=><~^]|)\s*({_PATTERN})", re.ASCII)
_SEPARATOR = re.compile(r"\s*,\s*|\s+", re.ASCII)
_SYNONYMS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}

_Precedence = tuple[int, int, int, bool, tuple[tuple[bool, int, str], ...]]


@dataclass(frozen=True, slots=True)
class Version:
    major: int
    minor: int
    patch: int
    prerelease: str = ""
    metadata: str = ""

    @classmethod
    def parse(cls, text: str) -> "Version":
        """Read leniently, as Helm reads a chart's version: `v1.2` is 1.2.0. Raises ValueError."""
        match = _VERSION.fullmatch(text) if len(text) <= _MAX_VERSION_LENGTH else None
        if match:
            major, minor, patch = (int(part or 0) for part in match.group(1, 2, 3))
            prerelease = match[4] or ""
            padded = any(p.isdigit() and p != str(int(p)) for p in prerelease.split("."))
            if not padded and max(major, minor, patch) < 2**64:
                return cls(major, minor, patch, prerelease, match[5] or "")
        raise ValueError(f"'{text[:_MAX_VERSION_LENGTH]}' is not a semantic version")

    @property
    def precedence(self) -> _Precedence:
        """A sort key. Build metadata has no part in it."""
        parts = self.prerelease.split(".") if self.prerelease else []
        ranked = tuple((False, int(p), "") if p.isdigit() else (True, 0, p) for p in parts)
        return (self.major, self.minor, self.patch, not parts, ranked)

    def __str__(self) -> str:
        prerelease = f"-{self.prerelease}" if self.prerelease else ""
        metadata = f"+{self.metadata}" if self.metadata else ""
        return f"{self.major}.{self.minor}.{self.patch}{prerelease}{metadata}"


@dataclass(frozen=True, slots=True)
class _Term:
    operator: str
    bound: Version
    given: int  # How many of the three numbers precede the first wildcard or omission.

    def allows(self, version: Version) -> bool:
        ours, theirs = self.bound.precedence, version.precedence
        # `*` compares as 0.0.0 does, except where noted.
        width = self.given if self.given in (1, 2) else len(ours)
        match self.operator:
            case "=" if self.given == 3:
                return theirs == ours
            case "=" | "~":
                if self.given in (0, 3) and ours[:3] == (0, 0, 0):
                    return theirs >= ours
                fixed = min(self.given, 2)
                return theirs >= ours and theirs[:fixed] == ours[:fixed]
            case "^":
                fixed = next((i + 1 for i in range(3) if ours[i] or self.given == i + 1), 3)
                return theirs >= ours and theirs[:fixed] == ours[:fixed]
            case "!=" if self.given == 2:
                return theirs[:2] != ours[:2] or theirs[3:] != ours[3:]
            case "!=":
                return theirs[:width] != ours[:width]
            case ">":
                return theirs[:width] > ours[:width]
            case "<=" if self.given == 0:
                return theirs[:2] == (0, 0)
            case "<=":
                return theirs[:width] <= ours[:width]
            case "<":
                return theirs < ours
            case _:
                return theirs >= ours


@dataclass(frozen=True, slots=True)
class Constraint:
    _alternatives: tuple[tuple[_Term, ...], ...]

    @staticmethod
    @lru_cache(maxsize=1024)
    def parse(text: str) -> "Constraint":
        """Raises ValueError."""
        if len(text) > _MAX_CONSTRAINT_LENGTH or text.count("||") >= _MAX_ALTERNATIVES:
            raise ValueError(
                f"a version constraint may have {_MAX_CONSTRAINT_LENGTH} characters "
                f"and {_MAX_ALTERNATIVES} alternatives"
            )
        try:
            alternatives = _RANGE.sub(r">= \1, <= \2 ", text).split("||")
            return Constraint(tuple(_terms(alternative) for alternative in alternatives))
        except ValueError:
            raise ValueError(f"'{text}' is not a version constraint") from None

    def allows(self, version: Version) -> bool:
        """A prerelease passes only an alternative that itself names one."""
        return any(
            (not version.prerelease or any(term.bound.prerelease for term in terms))
            and all(term.allows(version) for term in terms)
            for terms in self._alternatives
        )

    def highest(self, candidates: Iterable[str]) -> str | None:
        """The best candidate, as it was spelled; the first of equals.

        Candidates need all three numbers (fluxcd/pkg `version/version.go`).
        """
        allowed = [
            (version.precedence, text)
            for text in candidates
            if (version := complete(text)) and self.allows(version)
        ]
        return max(allowed, key=lambda pair: pair[0])[1] if allowed else None


def complete(text: str) -> Version | None:
    """The version, if the text is one version in three parts and not a range."""
    try:
        return Version.parse(text) if text.count(".") >= 2 else None
    except ValueError:
        return None


def _terms(text: str) -> tuple[_Term, ...]:
    text = text.strip(" \t\n\f\r")
    terms = []
    position = 0
    while match := _TERM.match(text, position):
        terms.append(_term(match[1], match[2]))
        if match.end() == len(text):
            return tuple(terms)
        separator = _SEPARATOR.match(text, match.end())
        if not separator:
            break
        position = separator.end()
    raise ValueError(text)


def _term(operator: str, pattern: str) -> _Term:
    numbers, dash, prerelease = pattern.removeprefix("v").partition("+")[0].partition("-")
    given = []
    for number in numbers.split("."):
        if number in ("x", "X", "*"):
            break
        given.append(number)
    bound = Version.parse(".".join(given or ["0"]) + dash + prerelease)
    return _Term(_SYNONYMS.get(operator, operator), bound, len(given))
