"""An object and the parents that made it. A Gate that selects a parent selects its children too.

Otherwise a child would have to repeat its parent's labels, or its data would go unguarded.
"""

from collections.abc import Awaitable, Callable, Mapping

from trimtab.api.composite import Defines, kind_of
from trimtab.api.kinds import COMPOSITE, EXTENSION
from trimtab.compat.kstatus import section
from trimtab.engine.ownership import named_parent
from trimtab.errors import Failure
from trimtab.gating.book import Lineage
from trimtab.kube.errors import is_transient
from trimtab.kube.objects import Object, Ref, labels
from trimtab.runtime.options import Options

# Reads an object as a service account or, without its name, as the operator.
ReadAs = Callable[[Ref, tuple[str, str | None]], Awaitable[Object | None]]
Composites = Callable[[], Awaitable[list[Object]]]

_DEEPEST = 10


async def lineage_of(
    obj: Object, options: Options, read: ReadAs, composites: Composites
) -> Lineage:
    line = [obj]
    while len(line) < _DEEPEST and (parent := await _parent(line[-1], options, read, composites)):
        line.append(parent)
    return [place_of(each, options) for each in line]


def place_of(obj: Object, options: Options) -> tuple[str, Mapping[str, str]]:
    """An Extension counts as being in the operator's namespace."""
    return Ref.of(obj).namespace or options.namespace, labels(obj)


async def _parent(
    obj: Object, options: Options, read: ReadAs, composites: Composites
) -> Object | None:
    try:
        match named_parent(obj):
            case [EXTENSION.kind, "", name]:
                return await read(Ref.to(EXTENSION, name=name), ("", None))
            case [COMPOSITE.kind, namespace, name] if namespace:
                return await read(Ref.to(COMPOSITE, namespace, name), ("", None))
            case [kind, namespace, name] if namespace:
                for blueprint in await composites():
                    spec = section(blueprint, "spec")
                    if section(spec, "defines").get("kind") != kind:
                        continue
                    # Only the blueprint's account is sure to have the right to read an instance.
                    account = spec.get("serviceAccountName") or options.default_service_account
                    ref = Ref.to(kind_of(Defines.parse(spec["defines"])), namespace, name)
                    if found := await read(ref, (Ref.of(blueprint).namespace, account)):
                        return found
    except Failure as failure:
        # A parent that can never be read must not keep its child from being reconciled.
        if is_transient(failure):
            raise
    return None
