"""Which spec a source's artifact was made for, whether Trimtab or Flux wrote the status.

`status.observedGeneration` alone does not say: a permanent failure advances it too.
"""

from trimtab.compat.kstatus import condition
from trimtab.kube.objects import Object


def has_outdated_artifact(source: Object) -> bool:
    """Whether the source is not ready, and what it still holds is of an earlier spec."""
    generation = source["metadata"].get("generation")
    stored = condition(source, "ArtifactInStorage")
    ready = condition(source, "Ready").get("status") == "True"
    return not ready and bool(stored.get("observedGeneration", generation) != generation)


def has_current_artifact(source: Object) -> bool:
    """Whether the artifact is of the present spec, though a later fetch may have failed."""
    status = source.get("status") or {}
    observed = status.get("observedGeneration") == source["metadata"].get("generation")
    stalled = condition(source, "Stalled").get("status") == "True"
    usable = observed and not stalled and not has_outdated_artifact(source)
    return usable and bool(status.get("artifact"))
