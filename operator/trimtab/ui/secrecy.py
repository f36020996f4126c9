"""Two roads by which a Secret's value could reach a page, beyond those that a plan closes.

A Pod may print what it was given, and a Composite may copy a Secret into a child's spec. A terminal
shows both to somebody who could read them anyway. A page is projected, shared and photographed.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from trimtab.api import kinds
from trimtab.api.composite import CompositeSpec
from trimtab.api.helmrelease import HelmReleaseSpec
from trimtab.compat.kstatus import section
from trimtab.composite.marks import Role
from trimtab.controllers.helmrelease.observe.inputs import content_of
from trimtab.diagnosis.reading import find, find_all
from trimtab.diagnosis.relations import defined_kind
from trimtab.diagnosis.report import Diagnosis
from trimtab.diagnosis.suspects import Suspect
from trimtab.engine.ownership import named_parent
from trimtab.errors import Failure
from trimtab.graph.compile.compiler import compile_graph
from trimtab.kube.client import Kube
from trimtab.kube.errors import is_transient
from trimtab.kube.objects import Object, Ref
from trimtab.planning.hiding.masking import Mask, blank
from trimtab.planning.model import Field, ObjectChange, Plan
from trimtab.readers.helmrelease import values_objects
from trimtab.render.values import compose, scalars

_DEEPEST = 10


async def is_given_secrets(kube: Kube, obj: Object) -> bool:
    """Whether a parent may have copied from a Secret into it. One that is unreadable may have."""
    try:
        for _ in range(_DEEPEST):
            named = named_parent(obj)
            if named is None or not named.namespace:
                return False
            parent, composite = await _parent(kube, *named)
            graph = compile_graph(CompositeSpec.parse(composite["spec"]))
            if Role.of(obj).child in graph.secret_holders:
                return True
            obj = parent
    except Failure as failure:
        if is_transient(failure):
            raise
    return True


async def _parent(kube: Kube, kind: str, namespace: str, name: str) -> tuple[Object, Object]:
    """With the Composite that has its templates: itself, or its blueprint."""
    if kind == kinds.COMPOSITE.kind:
        if found := await kube.get(Ref.to(kinds.COMPOSITE, namespace, name)):
            return found, found
    else:
        for blueprint in await find_all(kube, [kinds.COMPOSITE], ""):
            defined = defined_kind(blueprint)
            ref = Ref.to(defined, namespace, name) if defined and defined.kind == kind else None
            if ref and (found := await find(kube, ref)):
                return found, blueprint
    raise Failure("NotFound", f"{kind}/{namespace}/{name} does not exist")


def blank_fields(fields: Iterable[Field]) -> tuple[Field, ...]:
    return tuple(replace(each, old=blank(each.old), new=blank(each.new)) for each in fields)


def blank_changes(changes: Iterable[ObjectChange]) -> list[ObjectChange]:
    return [replace(each, fields=blank_fields(each.fields)) for each in changes]


async def safe_plans(kube: Kube, obj: Object, plans: list[Plan]) -> list[Plan]:
    """A plan hides what the parents that it has planned hand down, but not what those above do."""
    if not await is_given_secrets(kube, obj):
        return plans
    return [replace(plan, changes=blank_changes(plan.changes)) for plan in plans]


async def mask_diagnosis(mask: Mask, report: Diagnosis, chain: list[Suspect]) -> None:
    """Hide what the chain's releases and Pods have from those Secrets that the user may read."""
    for each in chain:
        if each.obj and each.ref.is_a(kinds.HELM_RELEASE):
            await _learn_values(mask, each.kube, each.obj)
        elif each.obj and each.ref.is_a(kinds.POD):
            for name in set(_secret_names(each.obj["spec"])):
                secret = Ref.to(kinds.SECRET, each.ref.namespace, name)
                mask.learn([await _if_readable(each.kube, secret)])
    for link in report.chain:
        link.message = mask.text(link.message)
        link.conditions = [
            {**said, "message": mask.text(said.get("message", ""))} for said in link.conditions
        ]
    report.events = [replace(event, message=mask.text(event.message)) for event in report.events]
    report.log = mask.text("\n".join(report.log)).splitlines()


async def _learn_values(mask: Mask, kube: Kube, release: Object) -> None:
    if await is_given_secrets(kube, release):
        values = scalars(section(release, "spec", "values"))
        mask.secrets |= {value for value in values if isinstance(value, str)}
    references = []
    with suppress(Failure):
        references = HelmReleaseSpec.parse(release["spec"]).values_from
    for reference, ref in zip(references, values_objects(release), strict=False):
        if ref.is_a(kinds.SECRET) and (secret := await _if_readable(kube, ref)):
            with suppress(Failure):
                content = content_of(secret, reference.values_key)
                mask.secrets |= compose(None, [(reference, content)]).secrets


async def _if_readable(kube: Kube, ref: Ref) -> Object | None:
    try:
        return await kube.get(ref)
    except Failure as failure:
        if is_transient(failure):
            raise
        return None


def _secret_names(part: Any) -> Iterator[str]:
    """Of a Pod's spec: in `env`, `envFrom` and volumes, projected ones too."""
    for key, item in part.items() if isinstance(part, dict) else enumerate(part):
        if key in ("secretKeyRef", "secretRef", "secret") and isinstance(item, dict):
            yield from filter(None, [item.get("secretName") or item.get("name")])
        elif isinstance(item, dict | list):
            yield from _secret_names(item)
