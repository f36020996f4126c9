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


def best_flux(folder):
    """The fastest of `flux_candidates`."""
    return _tuned(folder, 100, cached=True)


def flux_candidates(folder):
    return [
        System("Flux, as in its own benchmark", folder, ("--concurrent=10",)),
        *(_tuned(folder, workers) for workers in (25, 50, 100)),
        _tuned(folder, 100, cached=True),
    ]


def _tuned(folder, workers, *, cached=False):
    # Unless the server has told it not to, its client holds it to 50 requests a second.
    flags = (f"--concurrent={workers}", "--kube-api-qps=1000", "--kube-api-burst=2000")
    # It looks at a dependency only this often, and by default every 30 s.
    flags += ("--requeue-dependency=1s",)
    name = f"Flux, {workers} workers"
    if cached:
        return System(f"{name}, cached", folder, (*flags, _CACHED))
    return System(name, folder, flags)
