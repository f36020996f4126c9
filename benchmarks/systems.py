"""The systems under test, and the settings that Flux runs with."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class System:
    name: str
    # The folder of Flux's programs, or None for Trimtab.
    flux: Path | None = None
    flags: tuple[str, ...] = ()


TRIMTAB = System("Trimtab")
_CACHED = "--feature-gates=CacheSecretsAndConfigMaps=true"


def flux_systems(folder):
    """Flux as its own benchmark tunes it, and as the best of `flux_candidates`."""
    published = System("Flux, published", folder, ("--concurrent=10",))
    return [published, _tuned(folder, 100, cached=True)]


def flux_candidates(folder):
    return [
        *(_tuned(folder, workers) for workers in (25, 50, 100)),
        _tuned(folder, 100, cached=True),
    ]


def _tuned(folder, workers, *, cached=False):
    # Unless the server has told it not to, its client holds it to 50 requests a second.
    flags = (f"--concurrent={workers}", "--kube-api-qps=1000", "--kube-api-burst=2000")
    name = f"Flux, {workers} workers"
    if cached:
        return System(f"{name}, cached", folder, (*flags, _CACHED))
    return System(name, folder, flags)
