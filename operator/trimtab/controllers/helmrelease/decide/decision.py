"""The one thing to do next: the step that the state calls for, unless a gate holds it."""

from collections.abc import Set
from dataclasses import dataclass, replace
from datetime import datetime

from trimtab.controllers.helmrelease.decide.facts import Facts
from trimtab.controllers.helmrelease.decide.gates import GATES
from trimtab.controllers.helmrelease.decide.steps import Next, next_step, unfinished_step
from trimtab.runtime.gates import Hold, first_hold

_RELEASING = {Next.INSTALL, Next.UPGRADE}
_REMEDIATING = {Next.ROLL_BACK, Next.UNINSTALL}
# These write to the release, and so need it to be this HelmRelease's.
WRITING = _RELEASING | _REMEDIATING | {Next.UNLOCK, Next.TEST}
# These begin, take over or end a release, and so rest on an exact list of its records.
NEEDING_ALL_RECORDS = {Next.INSTALL, Next.ADOPT, Next.UNINSTALL, Next.RELOCATE}


@dataclass(frozen=True)
class Decision:
    step: Next
    # Set while a gate holds the change. The step then only finishes what was begun before.
    hold: Hold | None = None

    @property
    def attempts_inputs(self) -> bool:
        """An outcome is counted against its own inputs, so new ones are noted only after it."""
        return self.hold is None and self.step is not Next.CONCLUDE


def decide(facts: Facts, now: datetime, done: Set[Next] = frozenset()) -> Decision:
    """``done`` are the steps that this pass has taken so far."""
    if done & _RELEASING:
        # A reconcile request skips the retry interval once, and this pass has used that up.
        facts = replace(facts, retry_due=False)
    finishing = unfinished_step(facts) not in (None, Next.ABANDON)
    hold = None if finishing else first_hold(GATES, facts, now)
    step = _while_held(facts) if hold else next_step(facts.with_counts_reset())
    return Decision(Next.BACK_OFF if _repeats(step, done) else step, hold)


def upcoming(facts: Facts) -> Next:
    """The step that these facts lead to once every gate is open and the book-keeping is done."""
    match step := next_step(facts.with_counts_reset()):
        case Next.ABANDON:
            return upcoming(replace(facts, status="failed", reported=True, interrupted=True))
        case Next.UNLOCK:
            return upcoming(replace(facts, status="failed", ours=None, reported=False))
        case Next.CONCLUDE:
            return upcoming(_concluded(facts))
    return step


def _while_held(facts: Facts) -> Next:
    """What was begun before is seen through, as if nothing new had been asked for.

    No remediation by uninstall is, since nothing would be running until the gate opens.
    """
    step = next_step(
        replace(
            facts,
            inputs_changed=False,
            moved=False,
            forced=False,
            same_chart_and_values=True,
            same_post_rendering=True,
        )
    )
    if step is Next.TEST and facts.ours in ("install", "upgrade"):
        return step
    return step if step in (Next.RESUME, Next.ROLL_BACK) else Next.HOLD


def _repeats(step: Next, done: Set[Next]) -> bool:
    if step in _RELEASING:
        return bool(done & (_RELEASING | _REMEDIATING | {Next.RESUME}))
    # Any other step that is called for again did not have its effect.
    return step in done and step is not Next.CONCLUDE


def _concluded(facts: Facts) -> Facts:
    """The facts once the outcome of our finished operation is in the status."""
    facts = replace(facts, reported=True)
    if facts.interrupted or facts.ours not in ("install", "upgrade"):
        return facts
    facts = replace(facts, last_action=facts.ours)
    if facts.status == "deployed":
        return facts
    if facts.ours == "install":
        return replace(facts, install=facts.install.after_failure())
    return replace(facts, upgrade=facts.upgrade.after_failure())
