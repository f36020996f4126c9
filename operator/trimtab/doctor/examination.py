"""Which checks apply to a cluster, as Flux, Trimtab or both are installed on it."""

from dataclasses import dataclass

from trimtab.api.kinds import HELM_RELEASE
from trimtab.doctor import apis, installation, objects
from trimtab.doctor.deployments import (
    HELM,
    KINDS_OF,
    KUSTOMIZE,
    NOTIFICATION,
    SOURCE,
    TRIMTAB,
    Deployed,
)
from trimtab.doctor.estate import HANDLED, Estate, read_estate
from trimtab.doctor.findings import Finding, Level
from trimtab.doctor.move import Intention, Move, examine_move
from trimtab.doctor.network import Network, Peer
from trimtab.kube.client import Kube

_CHART_LABELS = {"app.kubernetes.io/name": TRIMTAB, "app.kubernetes.io/instance": TRIMTAB}
_OLDEST_FLUX = 2, 6


@dataclass(frozen=True)
class Checkup:
    findings: list[Finding]
    # One for each helm-controller, whether or not it still runs.
    moves: list[Move]

    def bearing_on(self, move: Move) -> list[Finding]:
        """All but those that are about another helm-controller alone."""
        others = {each for other in self.moves for each in other.findings}
        return _ordered([*move.findings, *(each for each in self.findings if each not in others)])


async def examine(kube: Kube, intention: Intention) -> Checkup:
    estate = await read_estate(kube)
    trimtabs = estate.running(TRIMTAB)
    helms = [each for each in estate.installed if each.program == HELM]
    network = Network(estate)
    moves = [await examine_move(estate, network, each, intention) for each in helms]
    ahead = [each for each in moves if each.helm.is_running or not trimtabs]

    found = _versions(estate, [each.helm for each in ahead])
    for move in ahead:
        found += move.findings
        if not trimtabs:
            peer = Peer(TRIMTAB, intention.namespace, _CHART_LABELS)
            sends, serves = bool(move.values.get("eventsAddr")), "controllers" not in move.values
            found += _connections(estate, network, peer, sends_events=sends, serves=serves)
    for trimtab in trimtabs:
        found += await installation.check_trimtab(estate, trimtab)
        found += installation.dropped_flags(estate, trimtab, intention.own_flags)
        sends, serves = bool(trimtab.flag("events-addr")), "sources" in trimtab.controllers
        found += _connections(estate, network, Peer.of(trimtab), sends_events=sends, serves=serves)
        if trimtab.is_working:
            served = [HELM_RELEASE, *KINDS_OF["sources"]]
            account = trimtab.flag("default-service-account")
            found += await objects.refused(estate, trimtab, served, account)
    if trimtabs:
        found += installation.check_owners(estate)
    elif not helms:
        found.append(_nothing_found(estate))
    return Checkup(_ordered([*found, *estate.unchecked]), moves)


def _ordered(findings: list[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda each: list(Level).index(each.level))


def _versions(estate: Estate, helms: list[Deployed]) -> list[Finding]:
    found = []
    for each in helms:
        if not (version := each.flux_version):
            level = Level.UNCHECKED
            message = (
                "Neither its image nor its labels give Flux's version. If that is older than 2.8, "
                "add featureGates.UseHelm3Defaults to the values."
            )
        elif version < _OLDEST_FLUX:
            level, message = Level.BLOCKS, f"It is of Flux 2.{version[1]}. {apis.UPGRADE_FLUX}."
        else:
            level, message = Level.FINE, f"It is of Flux 2.{version[1]}, which Trimtab can replace."
        found.append(Finding(level, str(each.ref), message))
    for kind, served in estate.versions.items():
        if served != kind.version and kind.group.endswith(".fluxcd.io") and helms:
            message = f"It is served only in {served}, not in {kind.version}. {apis.UPGRADE_FLUX}."
            found.append(Finding(Level.BLOCKS, kind.crd_name, message))
    return sorted(found, key=lambda each: each.subject)


def _connections(
    estate: Estate, network: Network, trimtab: Peer, *, sends_events: bool, serves: bool
) -> list[Finding]:
    found = network.check_way_out(trimtab)
    for each in estate.running(SOURCE):
        found += network.check(trimtab, Peer.of(each), "it gets no chart from there")
    for each in estate.running(NOTIFICATION) if sends_events else ():
        found += network.check(trimtab, Peer.of(each), "alerts stay silent")
    for each in estate.running(KUSTOMIZE) if serves else ():
        found += network.check(Peer.of(each), trimtab, "Kustomizations get no artifact")
    return found


def _nothing_found(estate: Estate) -> Finding:
    if estate.objects(HANDLED):
        message = (
            "It has releases or sources, but no Deployment of helm-controller or Trimtab. "
            "The flags of a controller that runs elsewhere cannot be read."
        )
        return Finding(Level.UNCHECKED, "the cluster", message)
    return Finding(Level.FINE, "the cluster", "It runs neither helm-controller nor Trimtab.")
