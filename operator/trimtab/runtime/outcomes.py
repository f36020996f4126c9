"""How a pass ends, which decides when the next one starts. A trigger always starts one sooner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Done:
    """All is well. Look again after the interval, with jitter and behind any real work."""

    interval: float | None = None


@dataclass(frozen=True)
class Wait:
    """Something is due in so many seconds."""

    seconds: float


@dataclass(frozen=True)
class Retry:
    """It failed, and that is reported. Try again with back-off, of `at_most` so many seconds."""

    at_most: float | None = None


@dataclass(frozen=True)
class Stalled:
    """It cannot succeed until an input changes."""


Outcome = Done | Wait | Retry | Stalled
