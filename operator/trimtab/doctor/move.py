"""One Trimtab in the place of one helm-controller, and of the source-controller beside it."""

from collections.abc import Collection
from dataclasses import dataclass

from trimtab.api.kinds import CRD, HELM_RELEASE
from trimtab.doctor import crds, objects, values
from trimtab.doctor.deployments import FLUX_SOURCES, HELM, SOURCE, Deployed
from trimtab.doctor.estate import Estate
from trimtab.doctor.findings import Finding, Level
from trimtab.doctor.flags import carry
from trimtab.doctor.network import Network
from trimtab.kube.objects import Object


@dataclass(frozen=True)
class Intention:
    """What the user means to do."""

    # Where Trimtab is to be installed.
    namespace: str
    keep_sources: bool
    # The flags that `trimtab run` has, without their dashes.
    own_flags: Collection[str]


@dataclass(frozen=True)
class Move:
    helm: Deployed
    values: Object
    findings: list[Finding]


async def examine_move(
    estate: Estate, network: Network, helm: Deployed, intention: Intention
) -> Move:
    account = helm.flag("default-service-account")
    found = await objects.refused(estate, helm, [HELM_RELEASE], account)
    if not helm.runs_helm_3:
        releases = list(filter(helm.covers, estate.objects([HELM_RELEASE])))
        found += crds.overwriting(releases, estate.objects([CRD]))

    source = None if intention.keep_sources else _source_beside(estate, helm)
    if source and (refusals := await objects.refused(estate, source, FLUX_SOURCES, account)):
        message = (
            "It must stay for the sources that Trimtab refuses, so the values leave all sources "
            "to it. Accept that with --keep-sources."
        )
        found += [*refusals, Finding(Level.BLOCKS, str(source.ref), message)]
        source = None
    replaced = [helm, source] if source else [helm]
    carried = carry(replaced, intention.own_flags)
    of_pods, about_pods = await values.of_pods(estate, replaced)
    found += [*carried.findings, *about_pods, *values.wider_rights(estate, helm)]
    if helm.watched_namespace not in ("", intention.namespace):
        message = (
            "It handles only its own namespace, and so would Trimtab. Install Trimtab there, and "
            f"check that with --install-namespace={helm.watched_namespace}."
        )
        found.append(Finding(Level.BLOCKS, str(helm.ref), message))
    chart = values.of_flags(carried, keep_sources=not source) | of_pods | values.of_rights(estate)
    return Move(helm, chart | values.of_network(estate, network), found)


def _source_beside(estate: Estate, helm: Deployed) -> Deployed | None:
    """Among shards, it is the one with the same selector. A shard without one shares another's."""

    def beside(program: str) -> list[Deployed]:
        found = (each for each in estate.installed if each.program == program)
        return [each for each in found if each.ref.namespace == helm.ref.namespace]

    sources, selector = beside(SOURCE), helm.flag("watch-label-selector")
    if len(sources) == len(beside(HELM)) == 1:
        return sources[0]
    return next((each for each in sources if each.flag("watch-label-selector") == selector), None)
