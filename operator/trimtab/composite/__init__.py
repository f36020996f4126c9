"""Assert and prune the children of any parent."""

from trimtab.composite.reconciler import Reconciler, is_permanent_error
from trimtab.composite.state import State

__all__ = ["Reconciler", "State", "is_permanent_error"]
