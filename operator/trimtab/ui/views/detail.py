"""One object: its state, its cause, its graph and, for a release, its values and its drift."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from yarl import URL

from trimtab.api.kinds import HELM_RELEASE
from trimtab.compat.kstatus import condition, section
from trimtab.diagnosis.chain import explain
from trimtab.diagnosis.report import Diagnosis
from trimtab.diagnosis.surroundings import Neighbour, surroundings
from trimtab.engine.ownership import named_parent
from trimtab.incident.drifting import Drifted, drift_of
from trimtab.incident.values import INLINE, TracedValues, values_of
from trimtab.kube.client import Kube
from trimtab.kube.objects import Object, Ref
from trimtab.planning.hiding.masking import Mask
from trimtab.readers.helmrelease import values_objects
from trimtab.readers.pin import pin_of
from trimtab.render.redaction import MASK
from trimtab.ui.buttons.table import buttons_of
from trimtab.ui.live.answers import Follow
from trimtab.ui.live.rows import row_of
from trimtab.ui.plans import shown_changes
from trimtab.ui.rendering import Sheet
from trimtab.ui.scene import Scene
from trimtab.ui.secrecy import blank_changes, is_given_secrets, mask_diagnosis
from trimtab.ui.views.drawing import Drawing, draw
from trimtab.ui.views.waiting import ask_hold

# No watch tells of a new log line, or of an object on another cluster.
_LOOK_EVERY = 10.0


@dataclass(frozen=True)
class Findings:
    diagnosis: Diagnosis
    drawing: Drawing
    notes: list[str]


def heading(scene: Scene, ref: Ref) -> tuple[Object | None, dict[str, Any]]:
    """The object, and the variables for the top of each of its pages."""
    live = scene.live(ref)
    obj = live.value
    return obj, {
        "ref": ref,
        "live": live,
        "row": obj and row_of(obj),
        "buttons": buttons_of(scene, obj) if obj else [],
    }


def view(scene: Scene, ref: Ref) -> Sheet:
    obj, variables = heading(scene, ref)
    if obj is None:
        return Sheet("object", ref.name, variables)
    kube, row = scene.backend.kube, variables["row"]
    variables |= {
        "findings": scene.ask(
            ("findings", ref),
            partial(_findings, kube, ref),
            stamp=row.resource_version,
            every=_LOOK_EVERY,
        ),
        "facts": _facts(obj),
        "parent": _parent(scene, obj),
        "hold": ask_hold(scene, obj) if row.held else None,
        "shown_changes": shown_changes,
    }
    if ref.is_a(HELM_RELEASE):
        stamp = obj["metadata"]["generation"], section(obj, "status").get("history")
        drifted = condition(obj, "Drifted")
        variables |= {
            "values": scene.ask(("values", ref), partial(_values, kube, obj), stamp=stamp),
            "drift": scene.ask(("drift", ref), partial(_drift, kube, obj), stamp=stamp),
            "drift_said": drifted.get("status") == "True" and drifted.get("message"),
            "drift_mode": section(obj, "spec", "driftDetection").get("mode"),
        }
    return Sheet("detail", ref.name, variables)


async def _findings(kube: Kube, ref: Ref, follow: Follow) -> Findings:
    mask = Mask()
    diagnosis = await explain(kube, ref, partial(mask_diagnosis, mask))
    around = await surroundings(kube, ref)
    for each in around.read:
        follow(each)
    _mask([around.middle, *around.needs], mask)
    notes = list(dict.fromkeys([*diagnosis.notes, *around.notes]))
    return Findings(diagnosis, draw(around.middle, around.needs), notes)


def _mask(neighbours: list[Neighbour], mask: Mask) -> None:
    for each in neighbours:
        each.standing = replace(each.standing, message=mask.text(each.standing.message))
        _mask(each.further, mask)


async def _values(kube: Kube, obj: Object, follow: Follow) -> TracedValues:
    for ref in values_objects(obj):
        follow(ref)
    found = await values_of(kube, obj)
    if await is_given_secrets(kube, obj):
        found.given = [replace(v, value=MASK) if v.origin == INLINE else v for v in found.given]
        found.notes.append("Its parent may have copied from a Secret, so spec.values is hidden.")
    return found


async def _drift(kube: Kube, obj: Object, follow: Follow) -> Drifted | None:
    found = await drift_of(kube, obj, follow)
    if found and found.changes and await is_given_secrets(kube, obj):
        found.changes = blank_changes(found.changes)
    return found


def _facts(obj: Object) -> dict[str, object]:
    spec, status = section(obj, "spec"), section(obj, "status")
    newest = (status.get("history") or [{}])[0] if Ref.of(obj).is_a(HELM_RELEASE) else {}
    is_instance = row_of(obj).category == "instances"
    # An instance's spec is whatever its blueprint says, so its words mean nothing here.
    spec, pin = {} if is_instance else spec, pin_of(obj)
    facts = {
        "Chart": newest and f"{newest.get('chartName')} {newest.get('chartVersion')}",
        "App version": newest.get("appVersion"),
        "Revision": newest.get("version")
        or status.get("revision")
        or section(status, "artifact").get("revision"),
        "Pinned to": pin and f"revision {pin.revision}",
        "Installs into": spec.get("targetNamespace"),
        "URL": _without_credentials(spec.get("url", "")),
        "Offers": section(spec, "defines").get("kind"),
        "Children ready": section(status, "display").get("readyChildren"),
        "Clusters ready": "clusters" in spec and section(status, "display").get("readyClusters"),
        "Interval": spec.get("interval"),
    }
    return {name: value for name, value in facts.items() if value}


def _without_credentials(url: str) -> str:
    try:
        return str(URL(url).with_user(None).with_query(None)) if url else ""
    except ValueError:
        return ""


def _parent(scene: Scene, obj: Object) -> Ref | None:
    if (named := named_parent(obj)) is None:
        return None
    kind, namespace, name = named
    kinds = (feed.kind for feed in scene.backend.mirror.feeds.values() if feed.kind.kind == kind)
    found = next(kinds, None)
    return Ref.to(found, namespace, name) if found else None
