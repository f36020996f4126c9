"""Objects are plain mappings, identified by group, kind, namespace and name.

The version is no part of an identity: if it were, an API bump would prune the live object.
"""

import base64
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trimtab.api.kinds import Kind

Object = dict[str, Any]


@dataclass(frozen=True, order=True, slots=True)
class Ref:
    """One object or, without a name, all objects of a kind (in a namespace, if one is given)."""

    group: str
    kind: str
    namespace: str
    name: str
    version: str = field(compare=False)

    @classmethod
    def parse(cls, api_version: str, kind: str, namespace: str = "", name: str = "") -> "Ref":
        group, version = _split(api_version)
        return cls(group, kind, namespace, name, version)

    @classmethod
    def to(cls, kind: Kind, namespace: str = "", name: str = "") -> "Ref":
        return cls(kind.group, kind.kind, namespace if kind.namespaced else "", name, kind.version)

    @classmethod
    def of(cls, obj: Mapping[str, Any]) -> "Ref":
        metadata = obj.get("metadata") or {}
        namespace, name = metadata.get("namespace") or "", metadata.get("name") or ""
        return cls.parse(obj["apiVersion"], obj["kind"], namespace, name)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def is_a(self, kind: Kind) -> bool:
        return self.kind == kind.kind and self.group == kind.group

    def __str__(self) -> str:
        return "/".join(part for part in (self.kind, self.namespace, self.name) if part)


@functools.lru_cache(maxsize=512)
def _split(api_version: str) -> tuple[str, str]:
    """Cached so that many thousands of references share these strings."""
    group, _, version = api_version.rpartition("/")
    return group, version


def labels(obj: Mapping[str, Any]) -> Mapping[str, str]:
    return (obj.get("metadata") or {}).get("labels") or {}


def annotations(obj: Mapping[str, Any]) -> Mapping[str, str]:
    return (obj.get("metadata") or {}).get("annotations") or {}


def is_terminating(obj: Mapping[str, Any]) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def secret_data(secret: Mapping[str, Any]) -> dict[str, bytes]:
    return {key: base64.b64decode(value or "") for key, value in (secret.get("data") or {}).items()}


def with_metadata(
    obj: Object,
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
) -> Object:
    """A shallow copy of the object with these labels and annotations added."""
    metadata = dict(obj.get("metadata") or {})
    for key, added in (("labels", labels), ("annotations", annotations)):
        if added:
            metadata[key] = {**(metadata.get(key) or {}), **added}
    return {**obj, "metadata": metadata}
