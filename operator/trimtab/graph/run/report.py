"""What one run of a graph found: a state for every object, and what follows from them."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from trimtab.errors import Failure
from trimtab.kube.errors import is_forbidden, is_unreachable
from trimtab.kube.objects import Ref
from trimtab.runtime.gates import Hold, Restraint

HELD = "held back by the rollout"
GATED = "waits for a Gate"


class ChildState(IntEnum):
    """The states of rancher/fleet, worst first."""

    ERR_APPLIED = 0
    WAIT_APPLIED = 1
    MODIFIED = 2
    OUT_OF_SYNC = 3
    PENDING = 4
    NOT_READY = 5
    READY = 6

    def __str__(self) -> str:
        return self.name.title().replace("_", "")


@dataclass(frozen=True, slots=True)
class Entry:
    # The child's id. Empty for what concerns the whole cluster.
    child: str
    state: ChildState
    message: str = ""
    ref: Ref | None = None
    # It has failed, was refused for good, or has timed out. A passing error is none of these.
    failed: bool = False
    # False for an object that is being removed, and for an entry that is about no object.
    desired: bool = True
    # Its change waits for a Gate. Those that await it are looked after meanwhile.
    barred: bool = False
    # False for a child that is held itself.
    timed: bool = True


@dataclass
class Report:
    entries: list[Entry] = field(default_factory=list)
    # How many more are ready, and have no entry.
    unlisted: int = 0
    # The first reason why the spec cannot be rendered.
    rejection: Failure | None = None
    # The first object that a server refused for good.
    refusal: Failure | None = None
    # False if the target cluster did not answer, or did not accept the credentials.
    reachable: bool = True
    # Something failed in a way that may pass.
    retrying: bool = False
    # The children cannot be removed for want of rights or credentials.
    locked_out: bool = False
    outputs: dict[str, Any] = field(default_factory=dict)
    # Outputs that cannot be worked out just now. Their last values stand.
    pending_outputs: set[str] = field(default_factory=set)
    # For each `ref` child, a digest of what expressions take from it.
    taken: dict[str, str] = field(default_factory=dict)
    # Why `taken` may be incomplete: a read that failed.
    unread: str = ""
    # Why changes wait, though nothing is wrong with them.
    hold: Hold | None = None
    # The Gate, approval or soak that something waits for, and whether a state hides a fault.
    restraint: Restraint | None = None
    ailing: bool = False
    # Seconds until another run is due, even if nothing changes.
    due: float | None = None

    @property
    def state(self) -> ChildState:
        return min((entry.state for entry in self.entries), default=ChildState.READY)

    @property
    def ready(self) -> bool:
        return self.state is ChildState.READY

    @property
    def failed(self) -> bool:
        return any(entry.failed for entry in self.entries)

    @property
    def only_waits(self) -> bool:
        """Whether all that exists is healthy, whatever is still to come."""
        calm = (ChildState.READY, ChildState.OUT_OF_SYNC, ChildState.PENDING)
        return not (self.ailing or self.hold) and all(each.state in calm for each in self.entries)

    def restrain(self, restraint: Restraint) -> None:
        """The parent's own restraint outranks a child's, and leaves the outputs as they were."""
        if not restraint.inherited:
            self.pending_outputs |= self.outputs.keys()
            self.outputs, self.restraint = {}, restraint
        elif self.restraint is None or (
            # Children are visited side by side, and the status must not depend on their order.
            self.restraint.inherited and restraint.message < self.restraint.message
        ):
            self.restraint = restraint

    def reject(self, rejection: Failure) -> None:
        """Note an error in the spec that is no one object's."""
        self.rejection = self.rejection or rejection
        entry = Entry("", ChildState.ERR_APPLIED, rejection.message, failed=True, desired=False)
        self.entries.append(entry)

    def wait(self, hold: Hold) -> None:
        self.hold = hold
        self.entries.append(Entry("", ChildState.PENDING, hold.message, desired=False))

    def fail_to_remove(self, failure: Failure) -> None:
        self.reachable &= not is_unreachable(failure)
        state = ChildState.ERR_APPLIED if self.reachable else ChildState.WAIT_APPLIED
        self.entries.append(Entry("", state, f"cannot prune: {failure.message}", desired=False))
        self.locked_out = is_forbidden(failure)
        self.retrying = True

    def held(self, why: str = HELD) -> "Report":
        """The report of a site that the rollout holds back: all but its failures is OutOfSync."""
        entries = [
            entry
            if entry.failed or entry.state is ChildState.WAIT_APPLIED
            else replace(entry, state=ChildState.OUT_OF_SYNC, message=why)
            for entry in self.entries
        ]
        pending = {*self.outputs, *self.pending_outputs}
        ailing = any(entry.state is ChildState.NOT_READY for entry in self.entries)
        return replace(
            self, entries=entries, outputs={}, pending_outputs=pending, hold=None, ailing=ailing
        )

    def copy(self, *, brief: bool = False) -> "Report":
        """Of a ready report. A `brief` one counts its entries, and does not list them."""
        entries = [] if brief else [*self.entries]
        unlisted = self.unlisted + len(self.entries) - len(entries)
        return replace(self, entries=entries, unlisted=unlisted, pending_outputs=set())

    @property
    def is_at_rest(self) -> bool:
        """Whether all is ready, and nothing is to be said of it but the outputs."""
        return self.ready and replace(self, entries=[], outputs={}, taken={}) == Report()

    def due_in(self, seconds: float) -> None:
        self.due = max(0.0, seconds if self.due is None else min(seconds, self.due))

    def outputs_after(self, previous: Any) -> dict[str, Any]:
        last = previous if isinstance(previous, dict) else {}
        return {name: last[name] for name in self.pending_outputs if name in last} | self.outputs
