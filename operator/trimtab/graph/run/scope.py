"""The variables of one run, and what an expression's error means."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from trimtab.api.composite import (
    ADMISSION_ANNOTATION,
    REVISIONS_ANNOTATION,
    ROLLOUT_ANNOTATION,
    WAVE_ANNOTATION,
)
from trimtab.api.gate import APPROVED, FOR_CHILDREN, OVERRIDE
from trimtab.compat.cel import CelError, Fault, narrow
from trimtab.composite.marks import INPUTS
from trimtab.composite.state import STATE_ANNOTATION
from trimtab.graph.compile.compiler import PUBLIC_PARTS, Graph, digest
from trimtab.graph.compile.templates import Hole, Rejected
from trimtab.kube.objects import Object, annotations

# For one run. Expressions hold the event loop, and the Lease has to be renewed on it.
MAX_SECONDS = 4.0
# These change by themselves, or by our own writes.
VOLATILE = {"resourceVersion", "managedFields", "finalizers"}
REVISION_ANNOTATION = "trimtab.dev/blueprint-revision"
# Our own annotations. If a revision depended on them, recording it would make another revision.
BOOKKEEPING = {STATE_ANNOTATION, INPUTS, REVISION_ANNOTATION, ROLLOUT_ANNOTATION, WAVE_ANNOTATION}
BOOKKEEPING |= {ADMISSION_ANNOTATION, REVISIONS_ANNOTATION}
# Nor may an approval make another change of the one that it approves.
BOOKKEEPING |= {APPROVED, OVERRIDE, FOR_CHILDREN}


class Unresolved(Exception):
    """Something that a child needs is not there yet."""


def given_variables(
    graph: Graph, parent: Object, inputs: Object, cluster: Object | None = None
) -> dict[str, Any]:
    """`inputs`, `parent` and `cluster`, cut down to what the graph reads of them."""
    notes = {key: value for key, value in annotations(parent).items() if key not in BOOKKEEPING}
    shown = {key: value for key, value in _steady(parent).items() if key != "status"}
    shown["metadata"] |= {"annotations": notes}
    whole = {"inputs": inputs, "parent": shown, "cluster": _steady(cluster) if cluster else {}}
    return narrow(whole, [path for name in whole for path in graph.paths.get(name, ())])


def taken_from(graph: Graph, child: str, value: Any) -> str:
    """A digest of what the graph takes from a `ref` child's object or list of objects."""
    paths = graph.paths.get(child, set())
    used = narrow({child: _each(value, _steady)}, paths)
    if child in graph.secret_holders and any(path[1:3] not in PUBLIC_PARTS for path in paths):
        # A digest of a weak password gives it away, and this one ends up in a status.
        used = _each(value, lambda obj: obj["metadata"]["resourceVersion"])
    return digest(used)


def _each(value: Any, convert: Callable[[Object], Any]) -> Any:
    if isinstance(value, list):
        return [_each(entry, convert) for entry in value]
    return convert(value)


def _steady(obj: Object) -> Object:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in VOLATILE}
    if notes := metadata.get("annotations"):
        # The record of children stays, since stored revisions were worked out with it.
        hidden = BOOKKEEPING - {STATE_ANNOTATION}
        metadata["annotations"] = {key: value for key, value in notes.items() if key not in hidden}
    return {**obj, "metadata": metadata}


class Scope:
    def __init__(self, graph: Graph, given: Mapping[str, Any], secrets: set[str]) -> None:
        self.graph = graph
        # The given variables, and each child's id once it has a value.
        self.variables = dict(given)
        # Every string that was worked out from a Secret's data.
        self._secrets = secrets
        self._seconds_spent = 0.0

    def restart_clock(self) -> None:
        """For a later run that goes on with these variables."""
        self._seconds_spent = 0.0

    @cached_property
    def spec_digest(self) -> str:
        """It changes with an edit of the children or the inputs, and not with a restore."""
        return digest([self.graph.digest, self.variables.get("inputs")])

    def values_of(self, names: Iterable[str]) -> list[Any]:
        return [self.variables.get(name) for name in sorted(names)]

    def evaluate(self, hole: Hole, local: Mapping[str, Any] | None = None) -> Any:
        """Raises Unresolved for a field that a live object lacks, and otherwise Rejected."""
        names = hole.expression.names
        variables = {name: self.variables[name] for name in names if name in self.variables}
        sensitive = hole in self.graph.sensitive
        if self._seconds_spent > MAX_SECONDS:
            cause = (
                f"the expressions take more than the limit of {MAX_SECONDS:g} s of processor time"
            )
            raise Rejected("LimitExceeded", hole.place, cause)
        started = time.thread_time()
        try:
            value = hole.expression.evaluate(variables | dict(local or {}))
        except CelError as error:
            cause = _without_data(error, hole) if sensitive else str(error)
            if error.fault is Fault.MISSING and self._reads_live(hole):
                raise Unresolved(f"${{{hole.expression.source}}}: {cause}") from None
            reason = "LimitExceeded" if error.fault is Fault.OVER_LIMIT else "InvalidExpression"
            raise Rejected(reason, hole.place, cause) from None
        finally:
            self._seconds_spent += time.thread_time() - started
        if sensitive:
            self._secrets.update(strings_in(value))
        return value

    def holds(self, hole: Hole, local: Mapping[str, Any] | None = None) -> bool:
        value = self.evaluate(hole, local)
        if not isinstance(value, bool):
            raise Rejected("InvalidExpression", hole.place, "it must yield a boolean")
        return value

    def _reads_live(self, hole: Hole) -> bool:
        names = hole.expression.names
        if "self" in names or not names.isdisjoint(self.graph.steps):
            return True
        # An item is as live as the list that it comes from.
        lists = (step.for_each for step in self.graph.steps.values() if hole in step.holes)
        return "item" in names and any(each and self._reads_live(each) for each in lists)


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from strings_in(entry)


def _without_data(error: CelError, hole: Hole) -> str:
    """The library's errors quote keys and arguments, which here may come from a Secret."""
    return str(error) if error.detail.strip('"') in hole.expression.source else error.summary
