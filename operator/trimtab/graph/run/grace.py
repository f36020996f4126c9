"""Which of a Stack's changes wait, because an input has vanished and may be back in a moment.

An object whose input has vanished is neither changed nor pruned until the absence has lasted for
the grace. Changes wait too, since a HelmRelease or a Composite whose values fall back on their
defaults would go on to delete things itself.
"""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from trimtab.api.kinds import COMPOSITE, HELM_RELEASE
from trimtab.composite.family import Family
from trimtab.composite.ledger import Ledger
from trimtab.composite.pruning import LiveChild
from trimtab.composite.state import Spot
from trimtab.graph.run.memory import RenderedChild
from trimtab.graph.run.provenance import Provenance, Survey
from trimtab.graph.run.report import Report
from trimtab.graph.run.scope import Scope
from trimtab.kube.objects import Object
from trimtab.runtime.absence import Absences, absence_gate, next_look


class Grace:
    def __init__(self, seconds: float, ledger: Ledger, cluster: str) -> None:
        self._seconds = seconds
        self._ledger = ledger
        self._cluster = cluster
        self._absences = Absences()
        self._spec: str | None = None
        # An edit is being carried out. That explains a change to a child without provenance, which
        # may otherwise have been made from any input that is not there now.
        self._edited = False
        # Where children from before this process may have been, which a restore may yet bring back.
        self._inherited: Collection[Spot] = ()
        self._missing_before: set[str] = set()
        self._missing: set[str] = set()
        # The absences that keep some change of this run waiting.
        self.awaited: set[str] = set()

    def begin(self, scope: Scope) -> None:
        """Start a run."""
        if self._spec is None:
            record = self._ledger.record
            was_here = not self._cluster or self._cluster in record.clusters
            self._inherited = record.spots if was_here else ()
            self._edited = has_unseen_edit(self._ledger.parent)
        elif self._spec != scope.spec_digest:
            self._edited = True
        self._spec = scope.spec_digest
        self._missing, self.awaited = set(), set()

    @property
    def misses_nothing(self) -> bool:
        return not self._missing

    def missing_for_write(
        self, family: Family, wanted: RenderedChild, live: Object | None, former: Provenance | None
    ) -> set[str]:
        """`former` is the provenance that the object has, or had when it was last seen."""
        if wanted.survey is None:
            return set()
        if former:
            return wanted.survey.vanished_since(former)
        if live:
            at_risk = family.marks.are_on(live)
        else:
            # Made anew, these take over what their predecessor left, and prune it.
            prunes = wanted.ref.is_a(HELM_RELEASE) or wanted.ref.is_a(COMPOSITE)
            at_risk = prunes and Spot.of(family.place, wanted.ref) in self._inherited
        return wanted.survey.not_found() if at_risk and not self._edited else set()

    def missing_for_prune(self, scope: Scope, surplus: Iterable[LiveChild]) -> set[str]:
        missing: set[str] = set()
        surveys: dict[str, Survey] = {}
        for member in surplus:
            step, former = scope.graph.steps.get(member.role.child), Provenance.of(member.obj)
            unedited = former.spec == scope.spec_digest if former else not self._edited
            if step is None or not unedited:
                continue
            if step.id not in surveys:
                listing = step.for_each.expression.accesses if step.for_each else ()
                surveys[step.id] = Survey.of(scope, step, listing)
            survey = surveys[step.id]
            missing |= survey.vanished_since(former) if former else survey.not_found()
            if step.items_can_vanish:
                item = (former and former.item) or f"the item for {member.ref}"
                missing.add(f"{item} is missing from the items of child {step.id}")
        return missing

    def is_recent(self, missing: set[str]) -> bool:
        """Keep these absences' clocks running, and say whether any is not to be believed yet."""
        self._missing |= missing
        # What this run has not come to yet must keep its clock.
        return bool(missing) and not missing.isdisjoint(self._left(self._missing_before))

    def wait_for(self, missing: set[str]) -> None:
        self.awaited |= missing

    def holds_prune(self, scope: Scope, surplus: Collection[LiveChild]) -> bool:
        if self.is_recent(missing := self.missing_for_prune(scope, surplus)):
            self.wait_for(missing)
        # An object whose change waits may still use what is surplus.
        return bool(surplus and self.awaited)

    def end(self, report: Report, *, wrote: bool) -> None:
        """Finish a run. An absence that it did not meet gets a whole grace the next time."""
        self._missing_before = self._missing
        left, now = self._left(), datetime.now(UTC)
        # An absence that ran out during this run still needs another run to be acted on.
        if hold := absence_gate({what: left.get(what, 0.0) for what in self.awaited}, now):
            report.wait(hold)
            report.due_in(next_look(hold, now))
        elif wrote and report.ready:
            self._edited, self._inherited = False, ()

    def _left(self, also: Collection[str] = ()) -> dict[str, float]:
        return self._absences.grace_left(self._missing.union(also), self._seconds)


def has_unseen_edit(parent: Object) -> bool:
    """Whether the status is of an earlier spec.

    A restore is no edit: it takes the generation back to 1, and a lost status defaults to -1.
    """
    observed = (parent.get("status") or {}).get("observedGeneration", 0)
    return bool(0 < observed < parent["metadata"].get("generation", 0))
