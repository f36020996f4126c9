"""Let several writers share one status without losing each other's conditions."""

from trimtab.conditions.patching import patch_status
from trimtab.conditions.threeway import merge

__all__ = ["merge", "patch_status"]
