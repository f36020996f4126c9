"""Merging and comparing JSON: merge patches (RFC 7386), and the way that Flux layers values."""

from collections.abc import Mapping
from typing import Any


def merge_patch(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The patch that turns old into new. It is empty when they are equal."""
    patch: dict[str, Any] = {key: None for key in old if key not in new}
    for key, value in new.items():
        if (before := old.get(key)) is value:
            continue
        if isinstance(value, Mapping) and isinstance(before, Mapping):
            if inner := merge_patch(before, value):
                patch[key] = inner
        elif not same(before, value):
            patch[key] = value
    return patch


def overlaid(base: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    """Maps merge, and all else is replaced, even by a null. What is not merged is shared."""
    merged = dict(base)
    for key, value in overlay.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overlaid(merged[key], value) if both else value
    return merged


def same(left: Any, right: Any) -> bool:
    """Equality as JSON has it. To Python, True equals 1."""
    if type(left) is str:
        return bool(left == right)
    if left is right:
        return True
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)
